// A list that the broker searches, sorts and pages, so that its length does not matter.

import { get, hasStatus } from "../api.js";
import { h } from "../dom.js";
import { HELPER_PREFIX } from "../envelope.js";
import { refresh } from "../live.js";
import { nothing } from "./blocks.js";
import { icon } from "./icons.js";
import { pager, table } from "./table.js";

/** @import { Child } from "../dom.js" */
/** @import { Listing } from "../types.js" */
/** @import { Column } from "./table.js" */

const PAGE_SIZE = 50;

/**
 * Make one for each kind of list, and it keeps its search and order between visits.
 * @template {{name: string, vhost?: string}} T
 */
export class List {
  #state = { search: "", sort: "name", descending: false, page: 1, helpers: false };

  /**
   * @param {string} route
   * @param {Column<T>[]} columns
   * @param {{query?: Record<string, string | number>, hasHelpers?: boolean, searchLabel?: string}} [options]
   */
  constructor(route, columns, { query = {}, hasHelpers = false, searchLabel = `Search ${route}` } = {}) {
    this.route = route;
    this.columns = columns;
    this.query = query;
    this.hasHelpers = hasHelpers;
    this.searchLabel = searchLabel;
  }

  /** @returns {Promise<Listing<T>>} */
  async load() {
    const { search, sort, descending, page, helpers } = this.#state;
    try {
      return await get(this.route, {
        ...this.query,
        ...(this.hasHelpers && !helpers && { exclude_prefix: HELPER_PREFIX }),
        name: search.trim(),
        sort,
        sort_reverse: descending,
        page,
        page_size: PAGE_SIZE,
      });
    } catch (error) {
      if (page === 1 || !hasStatus(error, 400)) throw error;
      this.#state.page = 1; // the list has shrunk
      return this.load();
    }
  }

  /**
   * @param {Listing<T>} listing
   * @param {Child} whenEmpty
   */
  view(listing, whenEmpty) {
    const { search, sort, descending } = this.#state;
    /** @type {(sort: string, descending: boolean) => void} */
    const change = (sort, descending) => this.#change({ sort, descending });
    const none = search ? nothing(`Nothing matches “${search}”.`) : whenEmpty;
    return h("section.card", {},
      this.#toolbar(),
      listing.items.length > 0
        ? table(this.columns, listing.items, (row) => [row.vhost, row.name], { field: sort, descending, change })
        : none,
      pager({ page: listing.page, size: PAGE_SIZE, total: listing.filtered_count }, (page) => this.#change({ page })),
    );
  }

  #toolbar() {
    /** @param {{target: HTMLInputElement}} event */
    const oninput = ({ target }) => this.#change({ search: target.value });
    /** @param {{target: HTMLInputElement}} event */
    const onchange = ({ target }) => this.#change({ helpers: target.checked });
    const label = this.searchLabel;
    return h("header", {},
      h("label.search", {},
        icon("search"),
        h("input", { type: "search", placeholder: label, "aria-label": label, value: this.#state.search, oninput }),
        h("kbd", { "aria-hidden": "true" }, "/"),
      ),
      this.hasHelpers &&
        h("label.checkbox", {}, h("input", { type: "checkbox", checked: this.#state.helpers, onchange }), `Show delay ${this.route}`),
    );
  }

  /** @param {{search?: string, sort?: string, descending?: boolean, page?: number, helpers?: boolean}} changes */
  #change(changes) {
    Object.assign(this.#state, { page: 1 }, changes);
    refresh();
  }
}
