// Draws a chart into an element. Shared by the console, the MCP App and the self-contained page.

const DARK = { ink: "#e6ebf2", muted: "#9ba7b6", rule: "#2c3542", warning: "#f2b05e" };
const NARROWEST = 480; // in less room, the drawing is scaled down

export class ChartViewer {
  #element;
  #chart = null;
  #dark = false;
  #width = 0;
  #drawing = Promise.resolve();
  #drawn = null;
  #tip = document.createElement("div");

  constructor(element) {
    this.#element = element;
    this.#tip.className = "chart-tip";
    this.#tip.hidden = true;
    new ResizeObserver(() => {
      if (element.clientWidth && element.clientWidth !== this.#width) this.#redraw();
    }).observe(element);
  }

  /** `chart` has a `summary`, and a `spec` unless there is nothing to draw. */
  show(chart) {
    this.#chart = chart;
    return this.#redraw();
  }

  setDark(dark) {
    if (dark === this.#dark) return;
    this.#dark = dark;
    this.#redraw();
  }

  #redraw() {
    this.#width = this.#element.clientWidth;
    const inWords = (error) => {
      console.error(error);
      this.#say(this.#chart.summary);
    };
    this.#drawing = this.#drawing.then(() => this.#draw()).catch(inWords);
    return this.#drawing;
  }

  async #draw() {
    if (!this.#chart || !this.#width) return; // it is drawn once it has a place on the page
    const { spec, summary } = this.#chart;
    if (!spec) return this.#say(summary);
    if (!window.vegaEmbed) return this.#say(summary, "To draw it, run on the server: pip install 'sqlward[charts]'");
    const plot = document.createElement("div");
    plot.className = "chart-plot";
    const drawn = await window.vegaEmbed(plot, this.#fitted(spec), {
      ast: true, // expressions are interpreted, as no page here may use eval
      actions: false,
      defaultStyle: false,
      renderer: "svg",
      tooltip: (handler, event, item, value) => this.#showTip(event, value),
    });
    plot.setAttribute("aria-label", summary);
    this.#drawn?.finalize();
    this.#drawn = drawn;
    this.#element.replaceChildren(plot, this.#tip);
  }

  #fitted(given) {
    const spec = structuredClone(given);
    const { config } = spec;
    const isRound = spec.layer?.[0].mark.type === "arc";
    spec.width = Math.max(NARROWEST, isRound ? Math.min(this.#width, spec.width) : this.#width);
    config.background = "transparent";
    config.title.limit = spec.width - 40;
    config.title.fontSize = Math.min(config.title.fontSize, spec.width / 42); // its lines were broken for the full width
    if (spec.width < 560) config.legend = { ...config.legend, orient: "bottom", columns: 2, labelLimit: 120 };
    if (this.#dark) {
      const guide = { labelColor: DARK.muted, titleColor: DARK.muted };
      Object.assign(config.axis, guide, { gridColor: DARK.rule, domainColor: DARK.rule });
      Object.assign(config.legend, guide);
      Object.assign(config.title, { color: DARK.ink, subtitleColor: DARK.warning });
      config.text.color = DARK.ink;
    }
    return spec;
  }

  #showTip(event, value) {
    const tip = this.#tip;
    tip.hidden = !value;
    if (!value) return;
    tip.textContent = value;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 8)}px`;
  }

  #say(...lines) {
    const paragraphs = lines.map((line) => Object.assign(document.createElement("p"), { textContent: line }));
    this.#element.replaceChildren(...paragraphs);
  }
}
