"""What the parts of Cladon agree on: experiments, arrays, messages and limits."""
