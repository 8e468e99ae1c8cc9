// The parts of the management API's answers that the dashboard reads.

/** @typedef {Record<string, unknown>} Table */
/** @typedef {{rate: number}} Rate */
/** @typedef {{vhost: string, name: string}} Resource */
/** @typedef {{name: string, tags: string[]}} User */
/** @typedef {{user: string, vhost: string, configure: string, write: string, read: string}} Permission */
/** @typedef {Resource & {pattern: string, "apply-to": string, priority: number, definition: Table}} Policy */

/**
 * @template T
 * @typedef {{items: T[], page: number, page_count: number, filtered_count: number, total_count: number}} Listing
 */

/**
 * @typedef {object} History One sample a second, oldest first.
 * @property {number} time of the last sample, in Unix milliseconds
 * @property {number[]} messages_ready
 * @property {number[]} messages_unacknowledged
 * @property {number[]} publish
 * @property {number[]} deliver
 * @property {number[]} ack
 * @property {number[]} redeliver
 */

/**
 * @typedef {object} Stats
 * @property {number} [publish]
 * @property {number} [deliver_get]
 * @property {Rate} [publish_details]
 * @property {Rate} [deliver_get_details]
 * @property {Rate} [ack_details]
 */

/**
 * @typedef {object} Overview
 * @property {string} product_version
 * @property {string[]} alarms
 * @property {{protocol: string, port: number}[]} listeners
 * @property {{messages_ready: number, messages_unacknowledged: number}} queue_totals
 * @property {{connections: number, channels: number, queues: number, consumers: number}} object_totals
 * @property {Stats} message_stats
 */

/**
 * @typedef {object} BrokerNode
 * @property {number} mem_used
 * @property {number} mem_limit
 * @property {boolean} mem_alarm
 * @property {number} disk_free
 * @property {number} disk_free_limit
 * @property {boolean} disk_free_alarm
 * @property {number} fd_used
 * @property {number} fd_total
 * @property {number} uptime in milliseconds
 */

/**
 * @typedef {object} Queue
 * @property {string} vhost
 * @property {string} name
 * @property {string} type
 * @property {boolean} durable
 * @property {boolean} auto_delete
 * @property {boolean} exclusive
 * @property {Table} arguments
 * @property {string | null} [policy]
 * @property {Table} [effective_policy_definition]
 * @property {number} consumers
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number} message_bytes_ready
 * @property {Rate} messages_details
 * @property {Stats} message_stats
 * @property {number | null} oldest_message_age in seconds
 * @property {string | null} damage
 * @property {History} history
 * @property {Consumer[]} consumer_details
 */

/**
 * @typedef {object} Message
 * @property {string} id the broker's handle for it, not its message_id
 * @property {string} exchange
 * @property {string} routing_key
 * @property {number} delivery_count
 * @property {number} enqueued_at in Unix milliseconds
 * @property {Table & {headers?: Table}} properties
 * @property {string} payload
 * @property {number} payload_bytes
 * @property {"string" | "base64"} payload_encoding
 */

/**
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {boolean} active
 * @property {boolean} ack_required
 * @property {number} prefetch_count
 * @property {Resource} queue
 * @property {{name: string, connection_name: string}} channel_details
 */

/** @typedef {Resource & {type: string, durable: boolean, auto_delete: boolean, internal: boolean, arguments: Table}} Exchange */

/**
 * @typedef {object} Binding
 * @property {string} vhost
 * @property {string} source
 * @property {string} destination
 * @property {"queue" | "exchange"} destination_type
 * @property {string} routing_key
 * @property {Table} arguments
 * @property {string} properties_key
 */

/**
 * @typedef {object} Connection
 * @property {string} name
 * @property {string} user
 * @property {string} vhost
 * @property {string} state
 * @property {boolean} ssl
 * @property {number} channels
 * @property {number} timeout the heartbeat interval, in seconds
 * @property {number} connected_at in Unix milliseconds
 * @property {Table} client_properties
 */

/**
 * @typedef {object} Channel
 * @property {string} name
 * @property {number} number
 * @property {string} user
 * @property {boolean} confirm
 * @property {boolean} transactional
 * @property {number} consumer_count
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 * @property {number} messages_unconfirmed
 * @property {{name: string}} connection_details
 */

export {};
