import { button, empty, pageHeader } from "../components/blocks.js";
import { List } from "../components/list.js";
import { curlCommand } from "../components/publish.js";
import { openAddQueue } from "../components/queue-actions.js";
import { queueColumns, queueQuery } from "../components/queues.js";
import { plural } from "../format.js";

/** @import { Page } from "../live.js" */

const list = new List("queues", queueColumns, { query: queueQuery, hasHelpers: true });

/** @returns {Page} */
export function queuesPage() {
  return {
    title: "Queues",
    async load() {
      const queues = await list.load();
      return () => [
        pageHeader("Queues", {
          about: plural(queues.filtered_count, "queue"),
          actions: button("Add queue", openAddQueue, { icon: "add", kind: "primary" }),
        }),
        list.view(queues, empty("queue", "No queues yet", "Start the publisher, and send it a message.", curlCommand())),
      ];
    },
  };
}
