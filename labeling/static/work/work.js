// Comforts for the workers' pages, which also work without this script.
(() => {
  const form = document.querySelector("form[data-keep]");
  const items = [...document.querySelectorAll(".item")];
  const preview = "preview" in document.body.dataset;

  // Answers in progress. The history entry survives a reload even where storage is blocked;
  // storage, where it is allowed, survives closing the tab too.
  const key = `${location.pathname} ${form?.dataset.keep}`;

  function storage(use) {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  }

  function keep() {
    const answers = [...new FormData(form)];
    history.replaceState({ key, answers }, "");
    storage((store) => store.setItem("serenlab", JSON.stringify({ key, answers })));
  }

  function restore() {
    const stored = storage((store) => JSON.parse(store.getItem("serenlab")));
    const kept = [history.state, stored].find((draft) => draft?.key === key);
    for (const [name, value] of kept?.answers ?? []) {
      const field = form.elements[name];
      if (field.type === "checkbox") field.checked = true;
      else field.value = value;
    }
  }

  // Sending. The form stays on screen until the server has it, and a repeat changes nothing.
  async function send(body) {
    const alert = form.querySelector("[role=alert]");
    form.querySelectorAll("button").forEach((button) => (button.disabled = true));
    try {
      const headers = { Accept: "application/json" };
      const signal = AbortSignal.timeout(30000);
      const response = await fetch(form.action, { method: "POST", body, headers, signal });
      const { next } = await response.json();
      storage((store) => store.removeItem("serenlab"));
      location.replace(next);
    } catch {
      alert.textContent = "We cannot reach the server. Your answers are kept here, and we keep trying.";
      alert.hidden = false;
      setTimeout(send, 2000 + Math.random() * 2000, body);
    }
  }

  // The keyboard acts on the current item, and answering moves on to the next open one.
  let current;
  const firstOpen = () => items.find((item) => !item.querySelector("[type=radio]:checked"));

  function select(item) {
    current?.classList.remove("current");
    current = item;
    current?.classList.add("current");
  }

  function advance() {
    const next = firstOpen();
    select(next);
    const target = next ?? form.querySelector("button.primary");
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: next ? "start" : "center" });
  }

  function onKey(event) {
    const typing = event.target.matches("textarea") || document.querySelector("dialog[open]");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
    const pressed = event.key.toLowerCase();
    if (pressed === "i") return showInstructions(event);
    const value = { y: "yes", n: "no", s: "skip" }[pressed] ?? (/^[1-9]$/.test(pressed) && pressed - 1);
    const option = current?.querySelector(`[type=radio][value="${value}"]`);
    if (!option) return;
    option.click();
    advance();
  }

  function showInstructions(event) {
    const instructions = document.querySelector("#instructions > div");
    if (!instructions) return;
    event.preventDefault();
    const dialog = document.createElement("dialog");
    dialog.ariaLabel = "Instructions";
    dialog.innerHTML = '<form method="dialog"><button>Close</button></form>';
    dialog.append(instructions.cloneNode(true));
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }

  function countDown(clock) {
    const end = Date.now() + clock.dataset.seconds * 1000;
    const show = () => {
      const minutes = Math.ceil((end - Date.now()) / 60000);
      clock.textContent = minutes > 0 ? `${minutes} min left` : "Expired";
      if (minutes <= 0) document.querySelector("[data-expired]").hidden = false;
    };
    show();
    setInterval(show, 5000);
  }

  if (form) {
    restore();
    select(firstOpen());
    form.addEventListener("input", keep);
    form.addEventListener("focusin", ({ target }) => select(target.closest(".item")));
    form.addEventListener("click", ({ target, detail }) => {
      // After a click on an answer, the keys go on to the next item, without a jump on screen.
      if (detail && target.closest(".options")) setTimeout(() => select(firstOpen()));
    });
    document.addEventListener("keydown", onKey);
  }
  document.addEventListener("submit", (event) => {
    if (event.target.method === "dialog" || !(preview || event.target === form)) return;
    event.preventDefault();
    if (!preview) send(new URLSearchParams(new FormData(form, event.submitter)));
  });
  document.querySelector("[data-help]")?.addEventListener("click", showInstructions);
  document.querySelectorAll("[data-seconds]").forEach(countDown);
  document.querySelector("form[data-send]")?.submit();
})();
