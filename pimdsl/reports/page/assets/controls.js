// The tooltip and the keyboard. Whatever pointing at something tells, a key tells too.

/** There is one tooltip. Its `source` gives its text and its place in the window, or nothing. */
const tip = {
  element: byId("tip"),
  source: null,

  follow(source) {
    this.source = source;
    this.refresh();
  },

  hide() {
    this.follow(null);
  },

  /** Asks the source again, since what lies under the tooltip may have moved. */
  refresh() {
    const { element } = this;
    const { text = "", x, y } = this.source?.() ?? {};
    element.textContent = text;
    element.hidden = !text;
    if (!text) return;
    const { clientWidth, clientHeight } = document.documentElement;
    const { offsetWidth: width, offsetHeight: height } = element;
    const fitsBelow = y + 18 + height < clientHeight;
    element.style.left = `${clamp(x + 14, 4, clientWidth - width - 4)}px`;
    element.style.top = `${fitsBelow ? y + 18 : y - 12 - height}px`;
  },
};
addEventListener("scroll", () => tip.refresh(), { capture: true });
addEventListener("keydown", (event) => event.key === "Escape" && tip.hide());

/**
 * Gives an element a tooltip, at the pointer or, while it has the keyboard's focus, at `focusAt()`.
 * `describe(x, y)` gives the text for a place in the element.
 */
function explain(element, describe, focusAt = () => [0, element.offsetHeight - 12]) {
  const at = (x, y) => {
    const box = element.getBoundingClientRect();
    const isInside = x >= 0 && y >= 0 && x <= box.width && y <= box.height;
    return isInside ? { text: describe(x, y), x: box.x + x, y: box.y + y } : null;
  };
  let pointer;
  const atFocus = () => at(...focusAt());
  const atPointer = () => {
    const box = element.getBoundingClientRect();
    return at(pointer.clientX - box.x, pointer.clientY - box.y);
  };
  const on = (type, listener) => element.addEventListener(type, listener);
  on("pointermove", (event) => {
    pointer = event;
    tip.follow(atPointer);
  });
  on("focus", () => element.matches(":focus-visible") && tip.follow(atFocus));
  on("keydown", (event) => event.key.startsWith("Arrow") && tip.follow(atFocus));
  on("pointerleave", () => tip.source === atPointer && tip.hide());
  on("blur", () => tip.source === atFocus && tip.hide());
  return element;
}

/** Binds keys by name. All others, and all shortcuts, stay the browser's. */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    // AltGr, which some keyboards need for brackets, may count as Ctrl and Alt together.
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey;
    if (isShortcut || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

/**
 * Makes the items that match `selector` a single tab stop, within which the arrow keys move.
 * They stand in rows of `columns`, and disabled ones are passed over.
 */
function arrowKeysAmong(container, selector, columns = 1) {
  const items = () => [...container.querySelectorAll(selector)];
  const enabled = () => items().filter((item) => !item.disabled);
  const setTabStop = (stop) => items().forEach((item) => (item.tabIndex = item === stop ? 0 : -1));
  const step = (distance) => (event) => {
    const all = items();
    let index = all.findIndex((item) => item.contains(event.target));
    if (index < 0) return;
    do index += distance;
    while (all[index]?.disabled);
    all[index]?.focus();
  };
  onKeys(container, {
    ArrowLeft: step(-1),
    ArrowRight: step(1),
    ArrowUp: step(-columns),
    ArrowDown: step(columns),
    Home: () => enabled().at(0).focus(),
    End: () => enabled().at(-1).focus(),
  });
  container.addEventListener("focusin", ({ target }) => {
    if (target.matches(selector)) setTabStop(target);
  });
  setTabStop(enabled()[0]);
}

/** Shows which of several buttons is the chosen one, to the eye and to a screen reader. */
function markChosen(element, isChosen) {
  element.classList.toggle("chosen", isChosen);
  element.ariaPressed = isChosen;
}
