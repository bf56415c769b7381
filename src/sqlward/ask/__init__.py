"""Questions in plain language, which a language model turns into intents."""
