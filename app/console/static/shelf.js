// What must outlast the page, in the browser's storage. Where that is full or turned off, it is kept in the
// page, and leaving takes a question.

const unstored = new Map(); // JSON by key

addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());

export class Shelf {
  #storage;
  #prefix;

  /** Values by id, under keys that begin with `prefix`, in the `storage` of that name. */
  constructor(prefix, storage = "localStorage") {
    [this.#prefix, this.#storage] = [prefix, storage];
  }

  get(id) {
    const key = this.#prefix + id;
    return JSON.parse(unstored.get(key) ?? this.#use((storage) => storage.getItem(key)) ?? null);
  }

  all() {
    const keys = new Set([...(this.#use(Object.keys) ?? []), ...unstored.keys()]);
    const own = [...keys].filter((key) => key.startsWith(this.#prefix));
    return own.map((key) => this.get(key.slice(this.#prefix.length))).filter(Boolean);
  }

  set(id, value) {
    const key = this.#prefix + id;
    unstored.set(key, JSON.stringify(value));
    this.#use((storage) => {
      storage.setItem(key, unstored.get(key));
      unstored.delete(key);
    });
  }

  delete(id) {
    unstored.delete(this.#prefix + id);
    this.#use((storage) => storage.removeItem(this.#prefix + id));
  }

  isOnlyInPage(id) {
    return unstored.has(this.#prefix + id);
  }

  /** `listener(id)` is called when another tab changes a value. */
  follow(listener, signal) {
    const onChange = ({ key }) => key?.startsWith(this.#prefix) && listener(key.slice(this.#prefix.length));
    addEventListener("storage", onChange, { signal });
  }

  #use(action) {
    try {
      return action(window[this.#storage]);
    } catch (error) {
      if (!(error instanceof DOMException)) throw error;
    }
  }
}
