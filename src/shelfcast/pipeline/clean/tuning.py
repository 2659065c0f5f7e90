"""The numbers that silences and outliers are judged by, each with its reason."""


# --- Kinds of series

# Syntetos and Boylan's bound for a slow seller: a sale less often than every 1.32 periods.
SLOW_ZERO_SHARE = 0.25
# That share is measured over the last year, but over at least this many periods.
LEAST_SLOW_PERIODS = 24
# Returns are rarer than this. A series with more negative values is a net figure, in which zero is no silence.
SIGNED_NEGATIVE_SHARE = 0.2
# Pack sizes change, so the step in which a series sells is that of its last periods.
UNIT_PERIODS = 100
# Small sites are many, so some would fall silent by chance. Their series are judged one by one.
LEAST_SITE_SERIES = 4
# One or two odd values may be accidents. This many negatives, zeros, highs or lows are a pattern.
LEAST_RUN = 3

# --- Outages

# The values on each side of a run of zeros that it is compared with: whole weeks, near enough to share its level.
OUTAGE_NEIGHBOURS = 28
# The prior chance that an outage of n periods begins in a given period is this over n squared.
OUTAGE_HAZARD = 0.005
# Large sales come in lumps of at least this share of their mean, so a zero is likelier than in a Poisson count.
LEAST_LUMP = 0.05
# Where more of the neighbours are zeros, that is how the series sells, and their share is the chance of another.
USUAL_ZERO_SHARE = 0.3
# A slow seller's silences are normal, so absent rows are an outage only where the chance of a zero is below this.
ABSENT_CHANCE = 0.1
# The same for zeros on record, which are harder to overrule.
RECORDED_CHANCE = 0.001
# A stray sale, such as a technician's test, needs this many silent periods on each side, and on both together.
LEAST_BESIDE_STRAY, LEAST_AROUND_STRAY = 2, 7
# A site with fewer zeros for each stray sale is slow, and not down.
ZEROS_PER_STRAY = 4

# --- Closures

# Two holidays in a row may fall on one weekday.
LEAST_CLOSED_WEEKS = 3
# Every time of the week of every series is tested, so chance must explain very little of a weekly closure.
CLOSURE_CHANCE = 1e-4
# A yearly closure needs a lower chance than this that the series' outages met at one time of year by coincidence.
COINCIDENCE = 0.05
# A yearly break moves by some days, but two that overlap by less than this are different ones.
LEAST_OVERLAP = 0.5
# A break so long is seldom an accident.
LONG_BREAK_DAYS = 10
# A date with a sale in any of the last this many years is not forecast as closed.
YEARS_TO_GIVE_UP = 2

# --- Endings

# A fault is mended within eight weeks. In months, that would end a series after two zeros.
LONGEST_OUTAGE_DAYS, LEAST_OUTAGE_PERIODS = 56, 4
# Most short outages end, so the forecast is not cut for this share of the longest outage.
BELIEVED_SHARE = 0.25
# A series that has not ended keeps a forecast above zero, and so its quantiles.
LEAST_SURVIVAL = 0.02
# A product that is silent in every store is given up this many times as fast as a machine.
DROPPED_PACE = 2
# The log odds against any one sale being a series' last.
ODDS_OF_GOING_ON = 7.0
# A series has come back from its longest pause, so an end must outlast that clearly.
PAUSE_MARGIN = 1.5
# An off season must outlast this many median pauses between sales, or a slow seller's pauses would count as one.
OFF_SEASON_PAUSES = 10
# Seasons begin and end on other dates each year, so this share at each end of last year's silence may have sold.
OFF_SEASON_SLACK = 0.25
# A Christmas product sells for a quarter at most, and stops within two weeks of the day.
LONGEST_CHRISTMAS_DAYS, DAYS_FROM_CHRISTMAS = 92, 14
# After one Christmas, nothing tells such a product from one that was delisted then.
RETURN_CHANCE = 0.5

# --- Outliers

# A value this many times the largest that recurs is no sale, but something like a barcode typed as a quantity.
FREAK_RATIO = 100
# This many of the largest values may be accidents. Beyond them, large values are how a series sells.
ACCIDENTS = 3
# The fewest values that give a dispersion: of a whole series, or on each side of a period.
DISPERSION_VALUES = 15
# Wavelet details of up to eight periods are where a spike would hide.
FINE_LEVELS = 3
# No test is finer than this share of the median: in a nearly constant series, any change would be an outlier.
RESOLUTION = 0.02
# How many of a slow seller's ordinary sales may be taken for bulk sales, in all its history.
FALSE_BULK_SALES = 0.001
# An outlier is replaced by the mean of its phase in this many seasons on either side, which share its level.
STAND_IN_SEASONS = 4
