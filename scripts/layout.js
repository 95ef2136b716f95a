// Measures what a reader can see of labs, stills and reports. browser.py adds it to every page before the page's own scripts.

(() => {
  const LEAST_TEXT_SIZE = 10;
  const SLACK = 1; // pixels

  // Text on a canvas leaves no trace in the page, so it is noted as it is drawn. Setting the width clears a canvas.
  const { fillText } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    const ink = this.measureText(text);
    (this.canvas.written ??= []).push({
      text,
      scale: this.getTransform().a,
      size: parseFloat(this.font.match(/[\d.]+px/)),
      box: [x - ink.actualBoundingBoxLeft, y - ink.actualBoundingBoxAscent, x + ink.actualBoundingBoxRight, y + ink.actualBoundingBoxDescent],
    });
    fillText.call(this, text, x, y);
  };
  const width = Object.getOwnPropertyDescriptor(HTMLCanvasElement.prototype, "width");
  Object.defineProperty(HTMLCanvasElement.prototype, "width", {
    ...width,
    set(pixels) {
      this.written = [];
      width.set.call(this, pixels);
    },
  });

  // Chromium calls the shapes in a hidden SVG group visible.
  const isInHiddenGroup = (group) => group && (getComputedStyle(group).display === "none" || isInHiddenGroup(group.parentElement.closest("g")));
  const isShown = (element) =>
    element.checkVisibility({ opacityProperty: true, visibilityProperty: true }) && !isInHiddenGroup(element.closest("g"));
  const boxOf = (element) => element.getBoundingClientRect();
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > SLACK && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > SLACK;
  const isWithinSides = (inner, outer) => inner.left >= outer.left - SLACK && inner.right <= outer.right + SLACK;
  const isWithinHeight = (inner, outer) => inner.top >= outer.top - SLACK && inner.bottom <= outer.bottom + SLACK;

  // A line's box, less the empty space above and below its letters.
  function ink({ left, top, right, bottom, width, height }, isUpright) {
    if (isUpright) return { left: left + 0.15 * width, right: right - 0.15 * width, top, bottom };
    return { left, right, top: top + 0.15 * height, bottom: bottom - 0.15 * height };
  }

  function* labelsOf(sheet) {
    const walker = document.createTreeWalker(sheet, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); ) {
      const element = node.parentElement;
      if (!node.data.trim() || element.closest("style, title, select, textarea") || !isShown(element)) continue;
      const matrix = element.getScreenCTM?.() ?? new DOMMatrix();
      const scale = Math.min(Math.hypot(matrix.a, matrix.b), Math.hypot(matrix.c, matrix.d));
      const size = parseFloat(getComputedStyle(element).fontSize) * scale;
      const range = new Range();
      range.setStart(node, node.data.search(/\S/));
      range.setEnd(node, node.data.trimEnd().length);
      for (const box of range.getClientRects()) {
        if (box.width) yield { text: node.data.trim(), element, size, box: ink(box, Math.abs(matrix.b) > 0.5) };
      }
    }
    for (const element of [...sheet.querySelectorAll("canvas")].filter(isShown)) {
      const { x, y, width } = boxOf(element);
      for (const { text, scale, size, box } of element.written ?? []) {
        const zoom = (scale * width) / element.width;
        const [left, top, right, bottom] = box.map((place, index) => (index % 2 ? y : x) + place * zoom);
        yield { text, element, size: size * zoom, box: { left, top, right, bottom } };
      }
    }
  }

  // Text that must be scrolled to sideways counts as cut. A long table may scroll up and down.
  function isCut({ element, box }, sheet) {
    for (let frame = element; frame !== sheet; frame = frame.parentElement) {
      const { overflowX, overflowY, display } = getComputedStyle(frame);
      if (overflowX === "visible" || ["inline", "contents"].includes(display) && !(frame instanceof SVGSVGElement)) continue;
      if (!isWithinSides(box, boxOf(frame)) || (!frame.matches(".gl-long") && overflowY !== "visible" && !isWithinHeight(box, boxOf(frame)))) return true;
    }
    return !isWithinSides(box, boxOf(element.closest(".gl-controls") ?? sheet));
  }

  // A box's caption follows the box in the drawing.
  function spillsFromItsBox({ element, box }) {
    let shape = element.matches(".gl-diagram > text[text-anchor=middle]") && element;
    while (shape && shape.matches("text")) shape = shape.previousElementSibling;
    if (!shape || !shape.matches("rect")) return false;
    const around = boxOf(shape);
    const isCentred = Math.abs(around.left + around.right - box.left - box.right) < 2 && isWithinHeight(box, around);
    return isCentred && !isWithinSides(box, around);
  }

  function isScrolledAway({ element, box }) {
    const table = element.closest(".gl-long");
    return table && !isWithinHeight(box, boxOf(table));
  }

  function* menuFaults(sheet) {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    for (const menu of sheet.querySelectorAll("select")) {
      pen.font = `${getComputedStyle(menu).fontSize} ${getComputedStyle(menu).fontFamily}`;
      const arrow = 24;
      for (const { text } of menu.options) if (pen.measureText(text).width + arrow > menu.clientWidth) yield `"${text}" is cut`;
    }
  }

  /** Whether bqplot has laid a figure out for the width that it has now. */
  window.isFitted = (plot) => {
    const area = plot.querySelector(".plotarea_background");
    return area && boxOf(area).width > 0 && isWithinSides(boxOf(area), boxOf(plot));
  };

  /** What is wrong with the text of a lab, a still or a report: too small, cut, over other text, or under a button. */
  window.textFaults = (sheet) => {
    const labels = [...labelsOf(sheet)].filter((label) => !isScrolledAway(label));
    const buttons = [...sheet.querySelectorAll("button")].filter(isShown);
    const faults = [...menuFaults(sheet)];
    labels.forEach((label, index) => {
      const { text, size, box, element } = label;
      if (size < LEAST_TEXT_SIZE - 0.01) faults.push(`"${text}" is ${size.toFixed(1)} px`);
      if (isCut(label, sheet)) faults.push(`"${text}" is cut`);
      if (spillsFromItsBox(label)) faults.push(`"${text}" is wider than its box`);
      for (const other of labels.slice(0, index)) if (meet(box, other.box)) faults.push(`"${text}" is over "${other.text}"`);
      for (const button of buttons) {
        if (!button.contains(element) && meet(box, boxOf(button))) faults.push(`"${text}" is under the button "${button.innerText}"`);
      }
    });
    return [...new Set(faults)];
  };

  /**
   * For each picture on show in a lab, by title: how far the page must scroll from the top of the lab to show all of it,
   * and whether every control can then be seen and reached as well.
   */
  window.pictureViews = (lab) => {
    const scroller = lab.closest(".jp-WindowedPanel-outer");
    const handles = [...lab.querySelectorAll(".gl-controls :is(.noUi-handle, select)")];
    const isReachable = (handle) => {
      const { x, y, width, height } = boxOf(handle);
      return isWithinHeight(boxOf(handle), boxOf(scroller)) && handle.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    };
    const views = {};
    for (const cell of [...lab.querySelectorAll(".gl-cell:has(svg, canvas)")].filter(isShown)) {
      lab.scrollIntoView();
      const scroll = Math.max(0, Math.ceil(boxOf(cell).bottom - boxOf(scroller).bottom));
      scroller.scrollBy(0, scroll);
      const room = { top: boxOf(lab.querySelector(".gl-panel")).bottom, bottom: boxOf(scroller).bottom };
      const withControls = handles.every(isReachable) && isWithinHeight(boxOf(cell), room);
      views[cell.querySelector(".gl-heading b")?.innerText ?? ""] = { scroll, withControls };
    }
    lab.scrollIntoView();
    return views;
  };
})();
