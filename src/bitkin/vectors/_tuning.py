"""Every tuned number of the index, with its reason. Those of the kernels are in their tuning.pxd.

A number marked (format) shapes what files hold, and changing it needs a migration. One marked
(rule) shapes the stop rule's traces, and changing it needs a new RULE_VERSION.
"""

# ---- Limits ----

MAX_DIM = 4096  # (format) the kernels keep a point on the stack
MAX_ROWS = 2**32 - 1  # (format) a posting holds its row's number in 32 bits
MAX_LISTS = 2**16 - 1  # (format) a row's assignments take 16 bits each

# ---- Stored rows ----

# Anchors are learned from up to this many rows, a cluster of this many distinct ones at least.
# Smaller clusters would make more anchors, and a query is quantised again for each that it meets.
ANCHOR_SAMPLE = 4096
ANCHOR_ROWS = 16
MAX_ANCHORS = 2048
# A new anchor must leave less than this share of its rows' squared residuals.
ANCHOR_GAIN = 0.6
# A row may use an anchor from which its squared distance is up to this many times the mean. A
# farther row would keep an anchor alive that describes only rows that have been removed.
ANCHOR_REACH = 9
# Anchors are looked for each time that the rows have doubled, or grown by this many.
ANCHOR_INTERVAL = 4096

# What float32 does to wider rows is judged on this many of them, by this many neighbours of each.
ROUNDING_PROBES, ROUNDING_NEIGHBOURS = 16, 10
# An index refuses rows far from zero that it would move by this share of the distance to those.
# A tenth of the neighbours would then be wrong. At a fifth of it, places in a town, in degrees of
# latitude and longitude, would be refused.
MAX_ROUNDING = 0.05
# Above this share, `NeighborsTransformer`'s distances would differ visibly from scikit-learn's.
EXACT_ROUNDING = 2e-5

# ---- Inverted lists ----

# Lists are kept from this many rows, and dropped under half of it. It is low so that no write has
# to cluster many rows at once.
MIN_LISTED = 256
# There are this many lists for each unit of the root of the rows. At 7, a query scans a fifth more
# postings; at 12, scanning the centroids costs more than that saves.
LISTS_A_ROOT = 9
MIN_LIST_ROWS = 16  # on average; shorter lists would be mostly padding
# A row is spilled into as many lists as keep an int8 index within this size.
BYTES_A_DIMENSION = 1.7
# Rows and queries rank lists by half the squared distance to the centroid, plus this multiple of
# the list's mean squared residual. At 0, loose lists are visited too soon, and queries take from a
# tenth longer to twice as long. At 0.5 they are visited too late.
VARIANCE_PENALTY = 0.27
# The sample of each round of k-means, before the last, which takes every row: so many rows for each
# centroid, but no more than this share of them. With half as many, queries scan up to a fifth more.
KMEANS_SAMPLES = (24, 0.3), (32, 0.4), (48, 0.5), (64, 0.7), (96, 1)
# A row whose squared residual is this many times the usual one does not move its centroid.
OUTLIER_RATIO = 100

# A centroid is rounded to this share of its list's radius, which hides any one row's part in it.
# One of under 16 rows is rounded up to twice as coarsely. Were all, queries would scan 3% more.
CENTROID_BLUR = 0.1
# It is computed again once this share of its rows have left. A row that joins counts a quarter.
RECENTRE_SHARE = 1 / 8
# The same for the origin, which cannot follow the rows, and whose exact place matters little.
ORIGIN_BLUR = 0.5
# Every posting is coded again around a new origin if the rows become this many times as spread out
# as they were, or move away by this many times their spread, in squared distance.
REBASE_RATIO = 64
GROUP_FILL = 13  # the centroids with which a group starts, of the 16 that its block holds
HUB_CHANGES = 0.25  # the share of the centroids that change before the hub is moved

# Each row that is added earns the reassignment of this many, in splits and merges, and one that is
# removed earns half. At 4, the lists of a growing index fall behind, and never catch up.
MAINTENANCE_ROWS = 7
LIST_COST = 30  # a split or a merge costs this many more than its rows
# A list is split above this multiple of the mean number of distinct rows, and merged below this.
LONG_LIST, SHORT_LIST = 4, 1 / 12
# Which lists are split is decided by their rows, times their variance to this power. At 0, tight
# lists are split too, and queries scan a quarter more.
SPLIT_POWER = 4
SPLIT_BATCH = 4  # splits and merges wait until they are this many, as each batch has a fixed cost
# After a split, the rows of the latest few writes are assigned again if their squared residuals are
# this many times the usual. Without that, rows that come topic by topic need twice the lists.
STRAY_RATIO, STRAY_REACH = 1.4, 3
# An add of at least this share of the rows that are there builds the lists afresh.
REBUILD_SHARE = 1

# A row gets an exact copy if another is within this many times its quantisation error. Two such
# rows change places for one query in fifty.
TIGHT_RATIO = 20
# The ratio is raised, as far as this, until the rows without a copy would lose only this share of
# the nearest neighbours.
MAX_TIGHT_RATIO, TOLERATED_LOSS = 150, 0.008
# Where this share of the latest rows were tight, every row of a small write gets a copy, as the
# rest of its family may be yet to come.
TIGHT_SHARE = 0.05
SIBLINGS = 512  # the most rows of its list with which a new row is compared
LOSS_QUERIES = 256  # new rows with which the loss to quantisation is measured, each doubling
# A store that falls short of the recall by less than this gets no warning. With the lists' own
# misses, the shortfall then stays within a point and a half.
UNWARNED_LOSS = 0.0125

# ---- Calibration ----

RULE_VERSION = 1  # a file with another is calibrated again when it is loaded
KS = 1, 4, 10, 100  # (rule) the model is fitted for these k, and interpolated between them
MIN_CALIBRATED = 1024  # fewer rows are all ranked, in a few microseconds
# The calibration queries that are kept of each family: one for so many stored values, within these
# limits. With half as many, the margins for chance cost a tenth more work.
VALUES_A_QUERY, FAMILY_SIZES = 200_000, (120, 240)
# Queries of each family that are searched together, and those for which a model is fitted again.
CALIBRATION_BATCH, QUERIES_A_FIT = 1, 4
MAX_EXAMPLES = 1000  # of the queries given to `calibrate`
# (rule) A deep search has this slack, and ends when this many rounds have brought nothing. It then
# has about 99.3% of the 100 nearest.
DEEP_SLACK, PATIENCE = 2.25, 2
RIDGE = 5.0  # the penalty on the model's standardised weights
# A query's score loses this much each time that its lists grow by a factor of e. At 0, every query
# aims for the same recall, and the few hopeless ones take most of the time. At 0.5, queries that
# are unlike the rows are given up too soon.
IMPATIENCE = 0.25
# The threshold is that of the hardest family, less this many standard errors, and this margin in
# log-odds. Without them, real queries unlike every family fell up to 3 points short.
# There is a margin for each of KS, and for a radius. At k = 1 a trace shows all or nothing, so the
# threshold is the least sure.
STANDARD_ERRORS, MARGINS = 0.5, (0.5, 0.2, 0.15, 0.15, 0.15)
# Of the misses that are allowed, this share is left for those that the lower bounds cause.
BOUND_SHARE = 0.15
# The traces overstate those this many times, as they hold each bound to the query's final limit.
BOUND_PESSIMISM = 2.5
