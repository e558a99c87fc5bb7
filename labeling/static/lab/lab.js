// The keyword lab: searches as the form changes, and records marks.
(() => {
  const form = document.getElementById("lab");
  if (!form) return;
  const [results, problem, suggestions] = ["results", "problem", "suggestions"].map((id) =>
    document.getElementById(id),
  );
  const PAUSE_MS = 250;
  const LONGEST_ADDRESS = 3000;
  let timer, searching, again, marking = Promise.resolve();

  async function post(url, extra = {}) {
    const body = new URLSearchParams({ ...Object.fromEntries(new FormData(form)), ...extra });
    const response = await fetch(url, { method: "POST", body }).catch(() => null);
    const part = document.createElement("div");
    if (response?.ok && !response.redirected) {
      part.innerHTML = await response.text();
    } else {
      part.innerHTML = '<p class="sl-note bad" role="alert" data-error></p>';
      part.firstChild.textContent = response?.redirected
        ? "You have been signed out. Reload the page."
        : "The server did not take that. Check that it is running, and try again.";
    }
    return part;
  }

  const failed = (part) => part.querySelector("[data-error]");

  // One search at a time, so that quick typing cannot tie up the server.
  async function search() {
    if (searching) return void (again = true);
    searching = true;
    results.ariaBusy = "true";
    const part = await post(form.dataset.results);
    searching = false;
    if (again) return (again = false), search();
    results.ariaBusy = "false";
    problem.replaceChildren(failed(part) ?? "");
    problem.normalize();
    if (!problem.children.length) show(part);
  }

  function show(part) {
    const before = new Map([...results.querySelectorAll("details")].map((d) => [d.dataset.keyword, d.open]));
    const trials = [...part.querySelectorAll("details")];
    // A keyword just typed opens. A whole set starts closed, as an overview.
    const fresh = trials.filter((trial) => !before.has(trial.dataset.keyword));
    for (const trial of trials) trial.open = before.get(trial.dataset.keyword) ?? fresh.length === 1;
    const focused = results.contains(document.activeElement) ? document.activeElement : null;
    results.replaceChildren(...part.children);
    if (!focused?.dataset.row) return;
    const keyword = focused.closest("details").dataset.keyword;
    const same = `[data-row="${focused.dataset.row}"][value="${focused.value}"]`;
    trials.find((trial) => trial.dataset.keyword === keyword)?.querySelector(same)?.focus({ preventScroll: true });
  }

  function changed() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      // The address keeps the work through a reload, and can be sent to a colleague.
      const kept = [...new FormData(form)].filter(([name, value]) => value && !/^(csrf|name)/.test(name));
      const address = `${form.dataset.page}?${new URLSearchParams(kept)}`;
      history.replaceState(null, "", address.length < LONGEST_ADDRESS ? address : form.dataset.page);
      search();
    }, PAUSE_MS);
  }

  form.addEventListener("input", ({ target }) => target.id !== "name" && changed());

  // Enter in a filter must not press the first button, which mines.
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.target.tagName !== "INPUT") return;
    event.preventDefault();
    if (event.target.id === "name") form.querySelector(".lab-save").click();
  });

  for (const link of form.querySelectorAll(".lab-set")) {
    link.addEventListener("click", () => {
      const address = new URL(link.href);
      for (const name of ["corpus", "study"]) address.searchParams.set(name, form.elements[name].value);
      link.href = address;
    });
  }

  results.addEventListener("click", ({ target }) => {
    if (!target.dataset.row) return;
    const answer = target.ariaPressed === "true" ? "" : target.value;
    for (const button of target.parentElement.children) button.ariaPressed = String(button.value === answer);
    if (searching) again = true;
    marking = marking.then(async () => {
      const error = failed(await post(form.dataset.mark, { row: target.dataset.row, answer }));
      if (error) problem.replaceChildren(error);
      else search();
    });
  });

  document.getElementById("suggest").addEventListener("click", async () => {
    suggestions.ariaBusy = "true";
    suggestions.replaceChildren(await post(form.dataset.suggestions));
    suggestions.ariaBusy = "false";
  });

  suggestions.addEventListener("click", ({ target }) => {
    if (!target.dataset.add) return;
    form.elements.keywords.value = `${form.elements.keywords.value.trim()}\n${target.dataset.add}`;
    target.disabled = true;
    target.textContent = "Added";
    changed();
  });

  search();
})();
