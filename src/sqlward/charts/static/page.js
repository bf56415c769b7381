// The self-contained page. It follows viewer.js in one module.

const viewer = new ChartViewer(document.getElementById("chart"));
const darkness = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.style.colorScheme = "light dark";
darkness.addEventListener("change", () => viewer.setDark(darkness.matches));
viewer.setDark(darkness.matches);
viewer.show(JSON.parse(document.getElementById("given").textContent));
