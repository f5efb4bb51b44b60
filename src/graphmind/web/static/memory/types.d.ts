// What the server says about the memory.

type Scope = "project" | "personal" | "private";

interface Entity {
  name: string;
  entityType: string;
  scope?: Scope | null;
}

interface Relation {
  from: string;
  to: string;
  relationType: string;
  scope?: Scope | null;
}

interface Graph {
  entities: Entity[];
  relations: Relation[];
}

interface Overview extends Graph {
  totals: { entities: number; observations: number; relations: number };
  types: Record<string, number>;
  fileOption: string;
  notes: string[];
}

interface EntityListing {
  entities: (Entity & { facts: number })[];
  total: number;
}

interface Fact {
  observation: string;
  date: string | null;
  pinned: boolean;
  scope: Scope | null;
  contradictedBy: string[];
}

interface RetiredFact {
  observation: string;
  date?: string;
  retired?: string;
  replacedBy?: string[];
  scope: Scope | null;
}

// `otherType` is null where the other end is missing.
type EntityRelation = Relation & { otherType: string | null };

interface EntityDetail extends Entity {
  scopes: Scope[];
  facts: Fact[];
  retired: RetiredFact[];
  relations: EntityRelation[];
  neighbours: number;
  around: Graph;
}

interface LookedUp {
  entity?: EntityDetail;
  renamedTo?: string | null;
  closest?: string[];
}

interface RecalledFact {
  entityName: string;
  entityType: string;
  observation: string | null;
  date?: string;
  scope?: Scope;
  previously?: { observation: string; scope?: Scope }[];
}

interface Recalled {
  facts: RecalledFact[];
  relations: Relation[];
  total?: number;
  note?: string;
}

interface FactsOf {
  entityName: string;
  observations: string[];
}

interface ChangePart {
  entities?: (Entity & { observations: string[] })[];
  relations?: Relation[];
  observations?: FactsOf[];
  pins?: FactsOf[];
  omitted?: number;
}

interface Change {
  id: number;
  time: string;
  tool: string;
  client: string | null;
  added: ChangePart;
  removed: ChangePart;
  undoes?: number;
  renamed?: { from: string; to: string; merged: boolean };
  settled?: boolean;
  joint?: string;
  runId?: string;
  scope: Scope;
  // Its half in the personal file, if it was made to both.
  half?: Change;
}

interface Past {
  changes: Change[];
  hasOlder?: boolean;
  note?: string;
}

interface MemoryProblems {
  dangling: Relation[];
  duplicates: string[];
  nearDuplicates: string[][];
  ignored: string[];
  credentials?: (FactsOf & { inHistory?: boolean })[];
  contradictions?: FactsOf[];
  nearDuplicateFacts?: FactsOf[];
  unread?: string[];
}

type EntityLink = (name?: string) => string;
