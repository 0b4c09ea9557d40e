"""The constants of structure selection, each with its reason.

The significance level is in `stats/eigenvalues.py`, and those of the loss are in its method.
"""

# With enough rows, any imperfection of the model is significant. These are the smallest effects
# that count. A factor explains at least this fraction of the signal variance of some view,
# and in a small sample as much as this many rows do.
MIN_VARIANCE_FRACTION = 5e-4
MIN_ROW_EQUIVALENT = 0.5
# A view determines at least this fraction of the variance of its private factors, on new rows.
MIN_RELIABILITY = 0.5
# An edge needs this squared correlation between a view's estimate of the factor and the others'.
MIN_SQUARED_CORRELATION = 0.05
# A private factor becomes shared if the other views predict this fraction of its variance.
MAX_LEAKAGE = 0.08

# A round of forward selection admits the components with this fraction of the strongest one's
# excess variance. Weaker ones may be artifacts of the link function, which vanish after refitting.
ADMISSION_RATIO = 0.25
MIN_GROWTH = 0.05  # selection ends with a round that adds less than this fraction of the latents
MIN_ROWS_PER_FACTOR = 3  # the rest estimate the noise
EM_STEP_COUNT = 4  # after each change of the model
GRAM_ROW_COUNT = 500  # from which the correlation between residuals is estimated
ROTATION_STEP_COUNT = 200
FOLD_COUNT = 5  # for the held-out figures of a linear model
# The linear model, which works on all columns, uses a sample of this many rows for each view.
MAX_SAMPLE_ROW_COUNT = 5000

# Networks are trained only if there are enough rows to fit them and to compare them.
# They need as many rows as the square of the number of factors that explain this much of a view.
STRONG_VARIANCE_FRACTION = 0.01
MIN_NETWORK_ROW_COUNT = 150
MIN_VALIDATION_GROUP_COUNT = 10
VALIDATION_ROW_COUNT_RANGE = (40, 1000)
# They must gain this many nats over all rows, or the linear model's structure is more reliable.
MIN_NETWORK_GAIN = 1500
MIN_FIRST_ROUND_GAIN = 400  # with less, the other rounds would be wasted
CALIBRATION_STEP_COUNT = 2  # of the noise level, on the validation rows

# Of principal components, and again of kernel centers, in the regressions between views.
MAX_FEATURE_COUNT = 256
MAX_TOTAL_FEATURE_COUNT = 1536

# The networks start from the linear model, with room for what it has missed.
EXTRA_COMPONENT_COUNT = 4  # scores of each view, from its residuals
MIN_ROWS_PER_COLUMN = 8  # for those: with fewer, a component of pure noise is worth `unit_price`
EXTRA_LATENT_COUNT = 2
LOW_DIMENSION = 6  # up to which nearest neighbors estimate that of a manifold well
INITIAL_LATENT_LIMIT = 32  # it doubles whenever all latents are kept
OUTPUT_GAIN = 0.07  # of the hidden units, relative to the linear map

# Against overfitting, weight decay grows as the training rows for each latent fall in this range.
# More decay than at its lower end would keep the decoders from curving at all.
ROWS_PER_LATENT_RANGE = (120, 1100)
DECAY_EXPONENT = 1.5
MAX_EPOCH_COUNT = 100
# With more rows, the edge penalty falls as chance dependence does, so that weak edges survive.
FEW_ROW_COUNT = 2000

# Directions that carry less than this fraction of the upper quartile's nats are removed at once.
WEAK_RATE_RATIO = 0.5
TRIAL_DURATION = 0.5  # of a round that only tries a size, as a fraction of a full round
DECISIVE_MARGIN = 3.0  # nats, by which a size beats smaller ones if short rounds are to suffice
ELIMINATION_RESOLUTION = 1 / 8  # the smallest step, as a fraction of the number of latents
