"""Every bound on queues, histories and messages, and the service's clocks."""

from typing import Final

# Experiments
EXPERIMENT_BYTES: Final = 2**20
NAME_LENGTH: Final = 100
RUNS_IN_A_STUDY: Final = 10_000
POPULATION: Final = 100_000
GENES_IN_A_GENOME: Final = 2**20
GENES_IN_A_POPULATION: Final = 2**27
CHECKPOINT_BYTES: Final = 900_000_000  # SQLite stores no value past 10^9
SUBSTRATE_PLANES: Final = 64
SUBSTRATE_AXES: Final = 8
SPECIES: Final = 1_000
OBJECTIVES: Final = 16
INPUTS_AND_OUTPUTS: Final = 10_000
BEHAVIOR_LENGTH: Final = 100_000
NETWORK_FILE_BYTES: Final = 2**27
CONFIRMATIONS: Final = 10_000
LAG: Final = 1_000
SCORE: Final = 1e100  # past this, sums of scores and distances could overflow
REPEATS: Final = 1_000
IMAGES: Final = 200_000  # in one data file
SAMPLED_IMAGES: Final = 10_000  # to train on, or to score on, in one evaluation
EPOCHS: Final = 10_000

# The coordinator
UNFINISHED_RUNS: Final = 100_000
ACTIVE_RUNS: Final = 128
EVALUATIONS_IN_FLIGHT: Final = 100_000  # for each run
MEASUREMENTS_IN_FLIGHT: Final = 8  # for each run; breeding waits at this many
DISTINCT_DECOMPOSITIONS: Final = 4_200  # modular diversity is exact up to this many
STATISTICS_SAMPLE: Final = 200  # individuals behind each sampled row of history
STORE_REQUESTS: Final = 64  # queued at once; further callers wait
RECENT_CHAMPIONS: Final = 64  # that an active run keeps for clients, beside the stored one
STREAMS: Final = 1_024  # of progress, open at once
WORKERS: Final = 4_096
PROCESSES: Final = 1_024  # for each worker

# The dashboard
UNUSED_LINKS: Final = 64  # a further one voids the oldest
ANALYSES_WAITING: Final = 256  # views, and as many reports

# Messages
MESSAGE_BYTES: Final = 2**26
BATCH_BYTES: Final = 2**22
ERROR_LENGTH: Final = 8_000
QUEUED_MESSAGES: Final = 2 * PROCESSES  # for each worker's connection

# Workers
GPU_BATCHES: Final = 2  # of image work at once on a worker's GPU
SCRIPT_STATE_BYTES: Final = 2**26  # of helper modules' data that `cladon.run` hands to its worker
SPARE_PROCESSES: Final = 4  # that a worker adds for other studies, while some of its own are stuck

# Seconds
BATCH_SECONDS: Final = 0.5
CHECKPOINT_SECONDS: Final = 4.0
EVALUATION_SECONDS: Final = 120.0  # the least that the default limit on an evaluation is
USUAL_EVALUATIONS: Final = 5_000  # and it is at least this many times the run's usual one
# Until an evaluation has succeeded, each that times out raises the default limit to the next.
FIRST_EVALUATION_SECONDS: Final = (600.0, 3600.0, 6 * 3600.0)
FINALIZE_SECONDS: Final = 600.0  # beyond 100 times the limit on an evaluation
STORE_PATIENCE_SECONDS: Final = 2.0  # after which a locked store is reported
HEARTBEAT_SECONDS: Final = 1.0
SILENCE_SECONDS: Final = 10.0  # a peer that says nothing for this long is taken as lost
LINK_SECONDS: Final = 600  # in which a dashboard's link must be used
SESSION_SECONDS: Final = 7 * 24 * 3600  # for which a browser then stays signed in
STALE_ANALYSIS_SECONDS: Final = 20.0  # the longest that a view or report is reused
