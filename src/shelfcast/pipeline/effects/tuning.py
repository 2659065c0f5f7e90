"""The numbers that effects are fitted and believed by, each with its reason."""

import math

# --- The regression

# The level is the mean over this reach on either side: too slow to follow a promotion or a feast.
LEVEL_DAYS, LEAST_LEVEL_PERIODS = 91, 6
# Before the yearly shape is added, and again after it. Few series need the more.
SWEEPS, CAREFUL_SWEEPS = 2, 5
# A series whose last step moved this share of its sales has not settled, and is fitted again with care.
LARGE_STEP = 0.15
# One step takes at most this share of a level's sales, since the log of none is infinite.
LARGEST_FALL = 0.95
# A ratio of 400 is as good as infinite, and more would overflow in a product of effects.
LARGEST_COEFFICIENT = 6.0
# Sales are held this near the fit, so that one bulk order is not taken for an effect.
WINSOR_DEVIATIONS = 4.0
# Before the last sweep they may be off by this multiple of it: large effects look like outliers until found.
EARLY_LEEWAY = 3.0
# Relative noise below this is not believed: in a made-up series it would make any difference certain.
LEAST_NOISE = 0.003
# The two halves of the evidence alternate in stretches that outlast most errors, if the history has four of them.
STRETCH_DAYS, SHORT_STRETCH_DAYS = 28, 4
# Fewer periods to a stretch cannot show whether errors persist.
LEAST_STRETCH_PERIODS = 3
# A period with a driver or occasion this strong is spared by cleaning: its size is too unsure to test against.
STRONG_EFFECT = math.log(1.15)
# Effects are capped at the series' own peak, but any series may triple.
LEAST_PEAK = 3.0
# A peak is told against at least this share of the mean, since any sale is many times a level of next to nothing.
LEAST_PEAK_LEVEL = 0.5
# Dividing by an effect below this share of the usual one would blow up the noise, so the rest of it is subtracted.
LEAST_DIVISOR = 0.25
# With fewer, the models would not find a season, and the series borrows the regression's.
SEASONS_TO_STAND_ALONE = 4

# --- Pooling

# Groups with fewer series on average say no more than the series do.
LEAST_GROUP_SIZE = 2.5
# An estimate further from its prior than this squared t statistic speaks for itself: real effects have heavy tails.
SURPRISE = 12.0
# A driver must be so many standard errors from zero for the chain, or differ by so many between series.
CAUTION = 2.0
# How far a coefficient of the yearly shape is believed to lie from the one expected.
EXPECTED_VARIANCE = 0.3**2
# One wild series must not set the variance of all.
LARGEST_T = 5.0
# The same for how far the halves disagree: no row has more weight, nor a larger squared t statistic.
FULL_PRECISION, LARGEST_SQUARE = 10, 1000
# Where a series expects fewer sales than this on a level, its estimate is all or nothing, and its variance no guide.
LEAST_SALES = 2.0

# --- Drivers

# An exponential is followed only so far: a number's scales from its mean, and a price's multiple of its median.
REACH, PRICE_REACH = 1.5, 3
# A number's scale passes over stray values: among all its periods, and among those in which it is unusual.
SCALE_QUANTILE, RARE_SCALE_QUANTILE = 0.995, 0.9
# Enough to place a threshold within a quarter of a scale.
KNOTS = 13
# Buyers who have stocked up are back in a week.
LINGER_DAYS = 7
# Weather's noise is averaged out over this reach in other years, or over the longer one where there is no other.
NORMAL_DAYS, RECENT_DAYS = 10, 28
# A number that is given for few periods, or mostly as zero, is a plan of discounts: a gap in it means none.
LISTED_SHARE, LISTED_ZERO_SHARE = 0.5, 0.75

# --- Found occasions

# The log odds against a candidate: one of some thousands is real.
PRIOR_ODDS = 9.0
# So much of the evidence must lie outside its best occurrence, so that one spike proves nothing.
LEAST_RECURRENCE = 3.0
# How much an occasion's effect differs from one time to the next, as a share of it.
VARIATION = 0.25
# More than a year has, which bounds the time of the search.
MOST_OCCASIONS = 60
# Errors persist, so the noise of a sum is measured at about the width of each candidate.
NOISE_WIDTHS = (1, 3, 7, 14, 28)
# An occasion without sales must leave something to divide by.
LEAST_MULTIPLIER = 0.02

# --- The yearly shape

# How far a period is believed to stray from the shape that it is compared with, as a variance of the log.
CHAIN_VARIANCE, GROUP_VARIANCE, OWN_VARIANCE = 0.3**2, 0.25**2, 0.4**2
# The same of one series, however large, about its group.
STRAYING = 0.02
# The reaches of the detail, which keeps a feast, and of the smooth shape, which keeps only the seasons.
SHARP_DAYS, BROAD_DAYS = 2, 14
# How much of a shape is expected to come back: the less, the fewer sales it rests on.
CHAIN_RETURN, DETAIL_RETURN, GROUP_RETURN, OWN_RETURN = 0.85, 0.7, 0.4, 0.2
# Small ups and downs are mostly noise, and say nothing of whether a peak this high comes back. Most do.
PEAK, PEAK_RETURN = math.log(1.25), 0.95
# Shrinking has flattened a shape, so a little more than all of it may come back.
MOST_RETURN = 1.2
# A series whose high season is so many times its low one would be flattened by the usual variance.
STRONG_SHAPE, STRONG_VARIANCE = math.log(5), 2.0**2
# A shape that leaves only this share of the noise needs no more evidence.
PROVING_NOISE = 0.5
# Growth beyond this factor is a launch or an end, and is not carried on.
MOST_GROWTH = 2
# Fewer days or weeks against their likes of a year before tell growth only in part.
LEAST_GROWTH_YEARS = 0.25

# --- A season in a short history

# From so many seasons on, both halves of the evidence have each level, and the usual test works.
SEASONS_TO_RETRACE = 3
# Fewer changes of a series, or fewer series of a chain, agree by chance too often.
LEAST_RETRACED = 3
# On its own, a series proves its season by this correlation, beyond this chance.
CLEAR_RETRACING, RETRACING_CHANCE = 0.8, 0.01
# Among series that mostly have, less will do.
LIKELY_RETRACING = 0.6
