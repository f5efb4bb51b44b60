// The server's answers about chats.

interface Chat {
  conversationId: string;
  title: string;
  app: string;
  status: Status;
  startedAt: string;
  lastActiveAt: string;
  turns: number;
  errorCount: number;
  tokens: number;
  costUsd: number | null;
  unpricedCalls?: number;
  branch?: string;
  files?: string[];
  filesOmitted?: number;
  match?: Run["match"];
  matchRunId?: string;
}

interface ChatList {
  chats: Chat[];
  total: number;
  totalAtLeast?: boolean;
  note?: string;
}

interface Turn {
  run: Run;
  asked: TranscriptEntry[];
  answered: TranscriptEntry[];
  tools: Record<string, number>;
  modelCalls: number;
  // All but the viewer's own thumb.
  scores: Score[];
}

interface ConversationPage {
  chat: Chat;
  users: string[];
  turns: Turn[];
  offset: number;
  pageSize: number;
}

interface Work {
  entries: TranscriptEntry[];
  subjects: Record<string, string>;
  note?: string;
}
