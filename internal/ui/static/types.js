// What the routes below api/ answer. The Go types of the same names say what the fields mean.

/**
 * @typedef {{resource: string, kind: string, namespace: string, name: string}} Ref
 * @typedef {{text: string, tone: string}} Status
 * @typedef {{object: Ref, status: Status}} WithStatus
 * @typedef {{page: number, size: number, total: number}} Paging
 * @typedef {{
 *   category: string, object: Ref, exists: boolean, what: string, cause: string, note: string, time: string,
 * }} Problem
 * @typedef {{type: string, reason: string, message: string, source: string, count: number, time: string}} KubeEvent
 */

/**
 * @typedef {{user: string, manager: string, builtIn: boolean}} Writer
 * @typedef {{path: string, before: string, after: string}} Field
 * @typedef {{hunks: {path: string, lines: string[]}[], omitted: number}} Diff
 * @typedef {{since: string, dropped: boolean}} Span
 * @typedef {{
 *   id: number, revision: number, time: string, verb: string, object: Ref, subresource: string, writer: Writer,
 *   fields: Field[], more: number, heartbeat: boolean, event?: KubeEvent, diff?: Diff,
 * }} Change
 * @typedef {{
 *   changes: Change[], span: Span, leaseSpan: Span, latest: number, older: number, newer: number, diff?: Diff,
 *   kinds: Ref[], namespaces: string[], writers: string[],
 * }} TimelineView
 */

/**
 * @typedef {{total: number, good: number, busy: number, bad: number, items: WithStatus[]}} Tally
 * @typedef {{
 *   release: string, user: string, problems: Problem[], paging: Paging, namespaces: number,
 *   nodes: Tally, workloads: Tally, pods: Tally, changes: Change[],
 * }} Overview
 */

/**
 * @typedef {{resource: string, kind: string, group: string, namespaced: boolean, custom: boolean}} Kind
 * @typedef {Kind & {count: number}} CountedKind
 * @typedef {{
 *   kinds: CountedKind[], namespaces: string[], kind: Kind,
 *   columns: {name: string, description: string, wide: boolean}[],
 *   rows: (WithStatus & {cells: string[]})[], paging: Paging, error: string,
 * }} ObjectsView
 * @typedef {{name: string, operation: string, subresource: string, time: string}} Manager
 * @typedef {WithStatus & {depth: number, linked: boolean, self: boolean, more: number}} Relative
 * @typedef {WithStatus & {
 *   created?: string, labels: Record<string, string> | null, node: string, deletion?: Change, problems: Problem[],
 *   eventCount: number, changeCount: number, yaml?: string[], managers?: Manager[], owners?: (number[] | null)[],
 *   events?: KubeEvent[], tree?: Relative[], changes?: Change[], span?: Span, paging?: Paging,
 * }} ObjectView
 */

/**
 * @typedef {number | null} Figure
 * @typedef {{cpu: number, memory: number, pods: number}} Amounts
 * @typedef {{requests: Amounts, allocatable: Amounts}} Load
 * @typedef {WithStatus & Load & {zone: string, pushed?: string, cpu: Figure, memory: Figure}} NodeRow
 * @typedef {Load & {name: string, nodes: number}} Zone
 * @typedef {{zones: Zone[], nodes: NodeRow[], paging: Paging, partial: boolean}} NodesView
 * @typedef {{
 *   title: string, unit: string, series: {name: string, values: Figure[]}[], capacity: number,
 *   thresholds?: {rule: string, value: number}[],
 * }} Chart
 * @typedef {{
 *   from: number, to: number, times: number[], gaps: [number, number][], charts: Chart[], missing: string[],
 * }} ChartSet
 * @typedef {{
 *   node: NodeRow, problems: Problem[], forbidden: boolean, charts?: ChartSet, podCharts?: ChartSet,
 *   pods: {object: Ref, cpu: Figure, memory: Figure, requests: Amounts | null}[], paging: Paging,
 * }} NodeView
 */

export {};
