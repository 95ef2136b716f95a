// Keeps a lab or a form from showing a result that its controls have left behind. It marks the box that holds it:
//   data-gl-offline     the kernel does not answer;
//   data-gl-touched     and the student has used the box since it last did;
//   data-gl-edited      a box of source holds text that the kernel has not seen.

const PATIENCE_MS = 1500;
const NOTICE =
  "<b>Not connected.</b> The kernel was restarted, or is busy with another cell, so nothing here can answer. " +
  "If no cell is running, choose <b>Run ▸ Run All Cells</b>.";

function watchKernel(box, model) {
  let timer = null;
  const giveUp = () => {
    if (box.matches(".gl-busy:not(.jupyter-widgets-disconnected)")) timer = setTimeout(giveUp, PATIENCE_MS);
    else box.dataset.glOffline = "";
  };
  const call = () => {
    timer ??= setTimeout(giveUp, PATIENCE_MS);
    try {
      model.send("are you there?");
    } catch {
      // With no kernel there is nowhere to send it, and no echo will come.
    }
  };
  model.on("msg:custom", () => {
    clearTimeout(timer);
    timer = null;
    delete box.dataset.glOffline;
    delete box.dataset.glTouched;
  });
  model.on("comm_live_update", call);
  const touched = (event) => {
    if (!event.target.closest(".gl-control, .gl-switch, button, input, label, [data-shape], [role=tab]")) return;
    box.dataset.glTouched = "";
    call();
  };
  for (const name of ["pointerdown", "keydown", "input"]) box.addEventListener(name, touched, true);
  return () => clearTimeout(timer);
}

function watchEditors(box) {
  let sent = null;
  const inEditor = (handle) => (event) => event.target.matches("textarea") && handle(event.target.value);
  box.addEventListener("focusin", inEditor((text) => (sent = text)));
  box.addEventListener("input", inEditor((text) => box.toggleAttribute("data-gl-edited", text !== sent)));
  box.addEventListener("change", inEditor(() => box.removeAttribute("data-gl-edited")));
}

function render({ model, el }) {
  el.innerHTML =
    `<div class="gl-offline" role="alert">${NOTICE}</div>` +
    '<div class="gl-edited" role="status">The source has changed. Press <b>Compile and profile</b> to see its results.</div>';
  let stop = null;
  // The element joins its box only after this function has returned.
  const waiting = setInterval(() => {
    const box = el.closest(".gl, .gpulab-question");
    if (!box) return;
    clearInterval(waiting);
    if (box.matches(".gpulab-question")) box.dataset.lmSuppressShortcuts = "true"; // arrow keys choose an answer
    stop = watchKernel(box, model);
    watchEditors(box);
  }, 50);
  return () => {
    clearInterval(waiting);
    stop?.();
  };
}

export default { render };
