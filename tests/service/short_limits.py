"""A coordinator with this plugin ends an evaluation by default after seconds, not minutes."""

from cladon.protocol import limits

limits.EVALUATION_SECONDS, limits.USUAL_EVALUATIONS = 3, 100
