"""Networks in forms that run without Cladon."""
