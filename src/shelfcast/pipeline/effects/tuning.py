"""The numbers that effects are fitted and believed by, each with its reason."""

import math

# --- The regression

# The level is the mean over this reach on either side: too slow to follow a promotion or a feast.
LEVEL_DAYS, LEAST_LEVEL_PERIODS = 91, 6
# The sweeps before the yearly shape is added, and again after it. Few series need the careful number.
SWEEPS, CAREFUL_SWEEPS = 2, 5
# A series whose last step moved this share of its sales has not settled, and is fitted again with care.
LARGE_STEP = 0.15
# One step lowers an effect by at most this share, since the log of zero is infinite.
LARGEST_FALL = 0.95
# A ratio of 400 is as good as infinite, and more would overflow in a product of effects.
LARGEST_COEFFICIENT = 6.0
# Sales are held this near the fit, so that one bulk order is not taken for an effect.
WINSOR_DEVIATIONS = 4.0
# Before the last sweep, errors up to this multiple of the fit are kept: large effects look like outliers until found.
EARLY_LEEWAY = 3.0
# A floor on the relative noise. In a noiseless series, any difference would otherwise be certain.
LEAST_NOISE = 0.003
# The two halves of the evidence alternate in stretches that outlast most errors, if the history has four of them.
STRETCH_DAYS, SHORT_STRETCH_DAYS = 28, 4
# Fewer periods to a stretch cannot show whether errors persist.
LEAST_STRETCH_PERIODS = 3
# A period with a driver or occasion this strong is spared by cleaning: its size is too unsure to test against.
STRONG_EFFECT = math.log(1.15)
# Effects are capped at the series' own peak, but any series may triple.
LEAST_PEAK = 3.0
# A peak is measured against at least this share of the mean, since any sale is many times a level near zero.
LEAST_PEAK_LEVEL = 0.5
# Dividing by an effect below this share of the usual one would blow up the noise, so the rest of it is subtracted.
LEAST_DIVISOR = 0.25
# With fewer seasons of history the models would not find the season, so the series borrows the regression's.
SEASONS_TO_STAND_ALONE = 4

# --- Pooling

# Groups with fewer series on average say no more than the series do.
LEAST_GROUP_SIZE = 2.5
# An estimate whose squared t statistic exceeds this is shrunk less and less: real effects have heavy tails.
SURPRISE = 12.0
# The standard errors by which a driver's pooled effect, or its variance between series, must exceed zero.
CAUTION = 2.0
# The prior variance of a yearly shape's coefficient about the expected one.
EXPECTED_VARIANCE = 0.3**2
# One wild series must not set the variance of all.
LARGEST_T = 5.0
# Caps on a row's weight and squared t statistic, for the same reason, where the halves are compared.
FULL_PRECISION, LARGEST_SQUARE = 10, 1000
# Where a series expects fewer sales than this, what it sold is all or nothing: no guide to a variance or a shape.
LEAST_SALES = 2.0

# --- Drivers

# An effect is extrapolated only this far: in scales from a number's mean, and as a multiple of the median price.
REACH, PRICE_REACH = 1.5, 3
# A number's scale is a quantile, to ignore stray values: of all its periods, and of those in which it is unusual.
SCALE_QUANTILE, RARE_SCALE_QUANTILE = 0.995, 0.9
# Enough to place a threshold within a quarter of a scale.
KNOTS = 13
# Buyers who have stocked up are back in a week.
LINGER_DAYS = 7
# A number's normal value is its mean within this many days in other years, or within the longer reach in its own.
NORMAL_DAYS, RECENT_DAYS = 10, 28
# A number that is given for few periods, or mostly as zero, is a plan of discounts: a gap in it means none.
LISTED_SHARE, LISTED_ZERO_SHARE = 0.5, 0.75

# --- Found occasions

# The prior log odds against a candidate: about one in some thousands is real.
PRIOR_ODDS = 9.0
# This much of the log Bayes factor must lie outside the best occurrence, so that one spike proves nothing.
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

# The prior variance of a log shape: the chain's, a group's about the chain's, and a series' about its groups'.
CHAIN_VARIANCE, GROUP_VARIANCE, OWN_VARIANCE = 0.3**2, 0.25**2, 0.4**2
# The variance by which any series, however large, strays from its group. It caps a series' weight in the shape.
STRAYING = 0.02
# The reaches of the detail, which keeps a feast, and of the smooth shape, which keeps only the seasons.
SHARP_DAYS, BROAD_DAYS = 2, 14
# The prior coefficient of each shape, the share that is expected to come back. It falls with the sales behind it.
CHAIN_RETURN, DETAIL_RETURN, GROUP_RETURN, OWN_RETURN = 0.85, 0.7, 0.4, 0.2
# Small ups and downs are mostly noise, and say nothing of whether a peak this high comes back. Most do.
PEAK, PEAK_RETURN = math.log(1.25), 0.95
# A peak that has just passed is sought in so many days, of which November and December are less than half.
PEAK_DAYS = 126
# The noise is measured on at least so many days before those.
BEFORE_PEAK_DAYS = 42
# So many rises in those days are a pattern, such as promotions that nobody named, and are left to the models.
RECURRING_RISES = 3
# A peak is fitted in so many steps of this height. A lower one hardly moves the models.
PEAK_STEPS, PEAK_STEP = 8, math.log(1.2)
# Shrinking has flattened a shape, so a little more than all of it may come back.
MOST_RETURN = 1.2
# A series whose high season is this many times its low one would be flattened by the usual variance.
STRONG_SHAPE, STRONG_VARIANCE = math.log(5), 2.0**2
# A shape that leaves only this share of the noise needs no more evidence.
PROVING_NOISE = 0.5
# Where a first year ends, it is compared with how it began: over the last so many days, and the first so many.
YEAR_END_DAYS, YEAR_START_DAYS = 21, 91
# Growth beyond this factor is a launch or an end, and is not carried on.
MOST_GROWTH = 2
# Growth between two years that are less than this share of a year apart is damped.
LEAST_GROWTH_YEARS = 0.25

# --- A season in a short history

# From this many seasons on, both halves of the evidence have each level, and the usual test works.
SEASONS_TO_RETRACE = 3
# Fewer changes of a series, or fewer series of a chain, agree by chance too often.
LEAST_RETRACED = 3
# On its own, a series proves its season by this correlation, at this significance level.
CLEAR_RETRACING, RETRACING_CHANCE = 0.8, 0.01
# Where most of the chain's series have proved theirs, less will do.
LIKELY_RETRACING = 0.6
