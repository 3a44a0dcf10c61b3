"""Text and chat with a .litertlm or a .task. It needs the packages of the extra `text`.

chat = keel.text.Chat(keel.Generator(keel.Model("model.litertlm")))
print(chat.reply("What is a keel?"))
"""

from keel.text._chat import Chat
from keel.text._perplexity import Perplexity, perplexity
from keel.text._tokenizer import Tokenizer

__all__ = ["Chat", "Perplexity", "Tokenizer", "perplexity"]
