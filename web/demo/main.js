import { load } from "rushlight";

/**
 * What build.py writes beside the model.
 * @typedef {{name: string, size: number, crop: number, mean: number[], std: number[], labels: string[]}} Card
 */

const SHOWN_CLASSES = 5;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const picker = /** @type {HTMLInputElement} */ (element("photo"));
const preview = /** @type {HTMLCanvasElement} */ (element("preview"));
const progress = /** @type {HTMLProgressElement} */ (element("progress"));

/** @type {Card | undefined} */
let card;
/** @type {import("rushlight").Model | undefined} */
let model;
/** @type {Float32Array | undefined} */
let pixels;
let queue = Promise.resolve();

/**
 * Runs one thing at a time, and shows its failure.
 * @param {() => Promise<void>} work
 */
function attempt(work) {
  queue = queue.then(async () => {
    element("error").hidden = true;
    try {
      await work();
    } catch (error) {
      const message = error instanceof Error ? error.message : String(error);
      element("error").textContent = `Sorry, that did not work: ${message}`;
      element("error").hidden = false;
      element("status").textContent = "";
      element("classes").replaceChildren();
      element("latency").textContent = "–";
    } finally {
      progress.hidden = true;
    }
  });
}

async function readCard() {
  const response = await fetch("model.json");
  if (!response.ok) throw new Error(`cannot read model.json: the server answered ${response.status}`);
  return /** @type {Card} */ (await response.json());
}

function unload() {
  model?.dispose();
  model = undefined;
  element("backend").textContent = "–";
  element("note").textContent = "";
}

async function loadModel() {
  card ??= await readCard();
  element("model").textContent = card.name;
  const choice = /** @type {HTMLInputElement} */ (document.querySelector("#choice :checked"));
  const loaded = await load("model.rush", {
    backend: /** @type {"auto" | "webgpu" | "cpu"} */ (choice.value),
    onProgress({ loaded, total }) {
      progress.hidden = false;
      if (total) progress.value = loaded / total;
      element("status").textContent = loaded === total ? "Preparing the model…" : "Downloading the model…";
    },
  });
  // The first call is the slowest, and says little about the rest.
  await loaded.run(new Float32Array(3 * card.size ** 2)).catch((error) => {
    loaded.dispose();
    throw error;
  });
  element("backend").textContent = loaded.backend === "webgpu" ? "WebGPU" : "WebAssembly";
  element("note").textContent = loaded.fallbackReason
    ? `WebGPU is not used: ${loaded.fallbackReason}.`
    : loaded.device
      ? `The GPU is ${loaded.device}.`
      : "";
  return loaded;
}

/**
 * The middle of the photo, scaled and normalised as in training, one colour after another.
 * @param {File} file
 * @param {Card} card
 */
async function readPhoto(file, { size, crop, mean, std }) {
  const photo = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read. Try a JPEG or a PNG.`);
  });
  const side = Math.min(photo.width, photo.height) * crop;
  preview.width = preview.height = size;
  const context = /** @type {CanvasRenderingContext2D} */ (preview.getContext("2d"));
  context.imageSmoothingQuality = "high";
  context.fillStyle = "white";
  context.fillRect(0, 0, size, size);
  context.drawImage(photo, (photo.width - side) / 2, (photo.height - side) / 2, side, side, 0, 0, size, size);
  photo.close();
  preview.hidden = false;
  const { data } = context.getImageData(0, 0, size, size);
  const area = size * size;
  return Float32Array.from({ length: 3 * area }, (_, i) => {
    const colour = Math.floor(i / area);
    return (data[4 * (i % area) + colour] / 255 - mean[colour]) / std[colour];
  });
}

/**
 * @param {Float32Array} logits
 * @param {string[]} labels
 */
function showClasses(logits, labels) {
  const peak = Math.max(...logits);
  const weights = Array.from(logits, (logit) => Math.exp(logit - peak));
  const total = weights.reduce((sum, weight) => sum + weight);
  const best = [...weights.keys()].sort((a, b) => weights[b] - weights[a]).slice(0, SHOWN_CLASSES);
  const rows = best.map((index) => {
    const share = `${((100 * weights[index]) / total).toFixed(1)}%`;
    const row = document.createElement("li");
    row.style.setProperty("--share", share);
    for (const text of [labels[index], share]) row.appendChild(document.createElement("span")).textContent = text;
    return row;
  });
  element("classes").replaceChildren(...rows);
}

async function classify() {
  model ??= await loadModel();
  element("status").textContent = pixels ? "Looking…" : "Ready. Choose a photo.";
  if (!pixels || !card) return;
  const start = performance.now();
  const [logits] = await model.run(pixels).catch((error) => {
    unload(); // The GPU may be lost, so the next photo gets a new one.
    throw error;
  });
  element("latency").textContent = `${(performance.now() - start).toFixed(1)} ms`;
  showClasses(/** @type {Float32Array} */ (logits.data), card.labels);
  element("status").textContent = `It looks like: ${element("classes").querySelector("span")?.textContent}.`;
}

/** @param {File | undefined} file */
function take(file) {
  if (!file) return;
  attempt(async () => {
    pixels = undefined;
    preview.hidden = true;
    pixels = await readPhoto(file, (card ??= await readCard()));
    await classify();
  });
}

picker.addEventListener("change", () => {
  take(picker.files?.[0]);
  picker.value = ""; // Or the same photo could not be chosen twice.
});
element("choice").addEventListener("change", () =>
  attempt(() => {
    unload();
    return classify();
  }),
);
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") take(event.dataTransfer?.files[0]);
  });
}
attempt(classify);
