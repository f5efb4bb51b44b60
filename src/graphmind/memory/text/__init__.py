"""Reading the text of facts and questions: their words, and how alike they are."""
