// Previews each change on the columns page in place, so that the focus stays where it is.
let latest = 0;

document.addEventListener("change", async ({ target: { form } }) => {
  if (form?.id !== "columns") return;
  const request = ++latest;
  const body = new FormData(form);
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const page = response && new DOMParser().parseFromString(await response.text(), "text/html");
  if (request !== latest) return;
  // Only a whole page can say why, such as that the preview or the sign-in has expired.
  if (!page?.getElementById("preview")) return form.submit();
  for (const fresh of page.querySelectorAll("#preview, #roles select")) {
    document.getElementById(fresh.id).innerHTML = fresh.innerHTML;
  }
});
