// A key presses the button that names it in aria-keyshortcuts. A key held down answers once.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select")) return;
  const buttons = [...document.querySelectorAll("button[name=choice]")];
  const key = event.key.toLowerCase();
  buttons.find((button) => button.getAttribute("aria-keyshortcuts") === key)?.click();
});
