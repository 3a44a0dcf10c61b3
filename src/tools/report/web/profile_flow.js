// The model as nested scopes, and the connections within one. A scope finds its parts only when it
// is opened, so the size of the model hardly matters.

// Operators that took no step, such as views, are left out, and connections pass through them.
// Early profiles have no connections; the order of the operators then stands in for them.
const hasConnections = data.operators.every((op) => Array.isArray(op.sources));
const runningOperators = data.operators.filter((op) => op.step);

function connectOperators() {
  const MOST_PASSED_ON = 16;
  for (const op of data.operators) Object.assign(op, { producers: [], consumers: [] });
  if (hasConnections) {
    for (const op of data.operators) {
      const sources = op.sources.map((index) => operatorsById.get(operatorId({ subgraph: op.subgraph, index })));
      const producers = [...new Set(sources.flatMap((each) => (each.step ? each : each.producers)))];
      op.producers = op.step ? producers : producers.slice(0, MOST_PASSED_ON);
    }
  } else {
    runningOperators.slice(1).forEach((op, i) => op.producers.push(runningOperators[i]));
  }
  for (const op of runningOperators) {
    for (const producer of op.producers) producer.consumers.push(op);
  }
}

// A parent comes before its children in the list of modules.
function commonModule(operators) {
  let common = operators[0]?.module ?? 0;
  for (let { module } of operators) {
    while (module !== common) {
      if (module > common) module = data.modules[module].parent;
      else common = data.modules[common].parent;
    }
  }
  return common;
}

// The child of `ancestor` that holds the module, or null for the ancestor itself.
function childTowards(module, ancestor) {
  if (module === ancestor) return null;
  while (data.modules[module].parent !== ancestor) module = data.modules[module].parent;
  return module;
}

const pathBelow = (module, ancestor) =>
  data.modules[module].path.slice(ancestor === 0 ? 0 : data.modules[ancestor].path.length + 1);

// "CONV_2D+RELU", the slowest first.
const describeTypes = (operators) =>
  [...new Set(operators.toSorted((a, b) => b.ms - a.ms).map((op) => op.type))].join("+");

// Some operators: a module, a run of a long module's parts, or a share of one step.
class Scope {
  static MOST_PARTS = 48;
  #parts;
  #members;

  // `members` are the parts of a run. Any other scope finds its own.
  constructor(operators, parent, members) {
    this.operators = operators;
    this.parent = parent;
    this.#members = members;
    this.ms = sumOf(operators);
    this.module = members ? parent.module : commonModule(operators);
    this.step = parent && operators.every((op) => op.step === operators[0].step) ? operators[0].step : null;
    this.isRun = Boolean(members);
  }

  get label() {
    if (!this.parent) return data.modules[this.module].path || "model";
    if (this.isRun) return `operators ${operatorId(this.operators[0])} to ${operatorId(this.operators.at(-1))}`;
    return pathBelow(this.module, this.parent.module) || describeTypes(this.operators);
  }

  get parts() {
    this.#parts ??= this.#inRuns(this.#members ?? this.#groups());
    return this.#parts;
  }

  partWith(op) { return this.parts.find((part) => part.operators.includes(op)); }

  // The operators of each child module, and of each step in this module itself.
  #groups() {
    return [...Map.groupBy(this.operators, (op) => childTowards(op.module, this.module) ?? op.step).values()];
  }

  #inRuns(groups) {
    if (groups.length <= Scope.MOST_PARTS) return groups.map((group) => new Scope(group, this));
    const half = Scope.MOST_PARTS / 2;
    const length = Math.max(half, Math.ceil(groups.length / half));
    return Array.from({ length: Math.ceil(groups.length / length) }, (_, i) => {
      const members = groups.slice(i * length, (i + 1) * length);
      return new Scope(members.flat(), this, members);
    });
  }

  // Edges join positions among the parts. -1 stands for all that comes before this scope, and the
  // number of parts for all that follows. `before` and `after` are those operators.
  connections() {
    const positions = new Map(this.parts.flatMap((part, i) => part.operators.map((op) => [op, i])));
    const [edges, before, after] = [new Map(), new Set(), new Set()];
    const join = (from, to) => from !== to && edges.set(`${from} ${to}`, { from, to });
    for (const [op, position] of positions) {
      for (const producer of op.producers) {
        if (!positions.has(producer)) before.add(producer);
        join(positions.get(producer) ?? -1, position);
      }
      for (const consumer of op.consumers.filter((each) => !positions.has(each))) {
        after.add(consumer);
        join(position, this.parts.length);
      }
    }
    return { edges: [...edges.values()], before: [...before], after: [...after] };
  }
}

connectOperators();
