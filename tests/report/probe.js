// Added to a report's page by tests/cli/ui/report-page.bats. It uses the page as a reader would, and
// leaves what it saw in the document as JSON.
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const column = (number) => all(`#jobs td:nth-child(${number})`).map((cell) => cell.textContent);
  const press = (text) => all("button").find((button) => button.textContent === text).click();
  const lanes = all("canvas[role=img]");
  const images = lanes.map((lane) => lane.getContext("2d").getImageData(0, 0, lane.width, lane.height));
  const pixels = ({ data }, test) => {
    let count = 0;
    for (let i = 0; i < data.length; i += 4) count += data[i + 3] > 0 && test(data[i], data[i + 2]);
    return count;
  };
  const pointer = (type, part) => {
    const box = lanes[0].getBoundingClientRect();
    lanes[0].dispatchEvent(new PointerEvent(type,
      { clientX: box.left + box.width * part, clientY: box.bottom - 3, bubbles: true }));
  };
  const seen = {
    headline: one("h1").textContent,
    elements: all("*").length,
    scripts: all("script").length,
    foreign: all("img, iframe, a, [onerror], [src]").length,
    loaded: performance.getEntriesByType("resource").length,
    names: column(2),
    lines: all("samp").map((line) => line.textContent),
    place: one("#place").textContent,
    blue: images.map((image) => pixels(image, (red, blue) => blue > red)),
    red: images.map((image) => pixels(image, (red, blue) => red > blue)),
  };
  if (lanes.length) {
    const whole = one(".axis").toDataURL();
    for (let part = 0.01; part < 1 && !seen.tip; part += 0.01) {
      pointer("pointermove", part);
      seen.tip = one(".tip").textContent;
    }
    pointer("pointerdown", 0.2);
    pointer("pointerup", 0.4);
    seen.zooms = one(".axis").toDataURL() !== whole;
    press("Zoom out");
    seen.returns = one(".axis").toDataURL() === whole;
  }
  press("Next");
  seen.next = column(1)[0];
  press("id");
  seen.last = column(1)[0];
  one("select").value = "failed";
  one("select").dispatchEvent(new Event("change"));
  seen.failed = one("#place").textContent;
  one("input").value = "CLIP-002";
  one("input").dispatchEvent(new Event("input"));
  seen.found = column(1);
  seen.struck = window.struck ?? false;
  document.documentElement.textContent = `seen:${encodeURIComponent(JSON.stringify(seen))}:seen`;
});
