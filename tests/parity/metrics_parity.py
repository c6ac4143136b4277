"""Every metric against its usual tool and against published scores."""

import sys

import metrics_correction
import metrics_summaries
import metrics_translation

if __name__ == "__main__":
    groups = (metrics_translation, metrics_summaries, metrics_correction)
    outcomes = [passed for group in groups for passed in group.checks()]
    sys.exit(0 if all(outcomes) else 1)
