const steps = [...document.querySelectorAll("section")];
const buttons = [...document.querySelectorAll("nav button")];
let current = 0;

function show(index) {
  current = Math.max(0, Math.min(index, steps.length - 1));
  steps.forEach((step, i) => (step.hidden = i !== current));
  buttons.forEach((button, i) => button.setAttribute("aria-current", i === current));
  const marks = steps[current].dataset.marks.split(" ");
  for (const shape of document.querySelectorAll("svg [id]")) {
    shape.classList.toggle("now", marks.includes(shape.id));
  }
  history.replaceState(null, "", `#${current}`);
}

buttons.forEach((button, i) => button.addEventListener("click", () => show(i)));
for (const step of steps) {
  const claims = [...step.querySelectorAll(".claim")];
  const quotes = [...step.querySelectorAll("blockquote")];
  const choose = ({ target }) =>
    claims.forEach((claim, i) => {
      claim.setAttribute("aria-pressed", claim === target);
      quotes[i].hidden = claim !== target;
    });
  claims.forEach((claim) => claim.addEventListener("focus", choose));
}
document.addEventListener("keydown", (event) => {
  const [next, back] = [current + 1, current - 1];
  const keys = { ArrowRight: next, j: next, ArrowLeft: back, k: back, Home: 0, End: steps.length };
  if (event.key in keys && !event.altKey && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    show(keys[event.key]);
  }
});
show(parseInt(location.hash.slice(1), 10) || 0);
