"""What a chat is told from the memory and the project's earlier chats together. Hooks use it, so it imports little."""
