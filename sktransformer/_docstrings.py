"""The parts of their docstrings that the classifier and the regressor share."""

PARAMETERS = """\
    n_networks : "auto" or int, default="auto"
        The number of networks in the mixture, K. On a table they are Transformers, but for at most
        a linear term and a constant. Elsewhere under "adam", networks without weight are left out.
        "auto" is 4 for a table that is taught, 4 more for each of its histories, its series and
        its text, and at most 16. Otherwise it is 16.
    beta : "auto", float or callable, default="auto"
        Where each network's output is truncated, or a function that gives this from n. n is the
        largest of the total weight, class weights included, the distinct rows, and 3. "auto" is
        ``log(n)`` under the paper preset and ``3 * log(n)`` under the practical one. In
        regression it also reaches every standardised target, and under the practical preset's
        squared loss 100 times as far.
    n_steps : "auto" or int, default="auto"
        Gradient steps for each network, in each round of its training.
    preset : {"practical", "paper"}, default="practical"
        Decides every other "auto". "paper" is the estimator of Kohler and Krzyżak (2023).
        "practical" mixes several kinds of network, some trained by Adam and some in closed form.
    kinds : "auto", "transformers" or list of str, default="auto"
        The kinds of network to try. "transformers" is those with attention among a row's tokens.
        The manual's page on the practical preset lists the names.
    store_rows : bool, default=False
        Whether the model may keep training rows. If not, the kinds that need them teach
        Transformers and are then left out, and no level of under three rows is kept. True is
        quicker to fit, slower to predict, sometimes more accurate, and needed by
        ``inspection.attended_rows``.
    token_dim : "auto" or int, default="auto"
        d, the number of values in a token. "auto" takes it from 3-D arrays and lists of arrays,
        and is 1 for 2-D input.
    structure : {"auto", "table", "sequence"}, default="auto"
        What a 2-D block of numbers is: columns that are separate quantities, or positions in order.
        "auto" decides from the data. It can find a series among a frame's other columns. 3-D
        input is always a sequence.
    channels_first : bool, default=False
        Whether 3-D arrays are (n, d, l), and arrays in a list (d, l_i), as in aeon and sktime.
    categorical_features : "from_dtype" or list, default="from_dtype"
        Names, indices or a mask of columns that are categorical, such as integer codes. Columns
        of strings or of a categorical dtype are so without being named.
    text_features : "auto", list or None, default="auto"
        Names, indices or a mask of the columns that hold free text. "auto" takes those with many
        different strings of several words.
    time_feature : "auto", str, int or None, default="auto"
        The name or index of the column of dates or numbers that says when a row happened. The fit
        is then judged on later rows alone. "auto" tests whether the rows change with a column of
        dates. If they do, rows after the training dates get networks of their own, fitted as if
        that column had been named. None uses no column.
    series_features : list of str or int, or None, default=None
        With ``time_feature``, the columns that say which series a row belongs to; ``[]`` for one
        series. Each row then attends to the earlier rows of its series and to their targets, so
        the model keeps the latest of those.
    horizon : "auto" or int, default="auto"
        With ``series_features``, how many steps ahead the model is trained and judged. "auto" is
        whole turns of the main season, and at least 12 steps if the series are long enough.
    monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
        For each column of a table, 1 if the output may only rise with it, -1 if it may only fall,
        and 0 if it is free; or a dict of those by column name. It holds for all inputs. With two
        classes the output is the probability of ``classes_[1]``.
    text_embedder : TextEmbedder or None, default=None
        Cloned for each text column. None is a ``TextEmbedder`` that reads every word and downloads
        nothing.
    attention : {"hardmax", "softmax"}, default="hardmax"
        The paper's attention, in which each head picks one token, or the standard one.
    n_layers : "auto" or int, default="auto"
        Encoder layers, N.
    n_heads : "auto" or int, default="auto"
        Attention heads, h.
    d_model : "auto" or int, default="auto"
        A token's width inside the network: a multiple of ``n_heads``, and with the fixed encoding
        at least ``n_heads * (d + l + 4)``.
    d_key : "auto" or int, default="auto"
        The width of each head's queries and keys.
    d_ff : "auto" or int, default="auto"
        Hidden units in each pointwise layer.
    d_readout : "auto" or int, default="auto"
        Hidden units in the read-out, J.
    init : {"auto", "random", "calibrated"}, default="auto"
        "calibrated" scales the start of the paper's network on the training rows. "random"
        depends on no data, as the theory asks. "auto" is "calibrated".
    init_scale : float, default=1.0
        Multiplies the random starting weights.
    encoding : {"auto", "fixed", "linear", "window", "bins"}, default="auto"
        How tokens enter a network: the paper's fixed code, or a learned embedding of the values,
        of windows of neighbouring tokens, or of the values' quantile bins.
    readout : {"auto", "flatten", "mean", "max"}, default="auto"
        The read-out sees all tokens end to end, their mean, or their mean and maximum.
    layer_norm : "auto" or bool, default="auto"
        Whether to apply RMS normalisation before each sub-layer and the read-out.
    standardize : bool, default=True
        Whether to centre and scale the input first, and compress values far out in the tails.
    solver : {"auto", "pgd", "adam"}, default="auto"
        "pgd" is full-batch projected gradient descent on the mixture's loss. "adam" trains each
        network on its own loss, then fits the outer weights on held-out rows.
    learning_rate : "auto" or float, default="auto"
        Under "adam", the peak of the schedule. Under "pgd", a number is the step for inner and
        outer weights alike, used as given, and "auto" adapts the step as it goes.
    batch_size : "auto" or int, default="auto"
        Rows in each step of "adam".
    radius : "auto" or float, default="auto"
        Each network's weights stay within this Euclidean distance of their start. 0 trains the
        outer weights alone, and ``np.inf`` lifts the constraint.
    early_stopping : "auto" or bool, default="auto"
        Whether to watch the loss on ``X_val``, or else on held-out training rows, and go back to
        earlier weights if it rises. "auto" does so with ``X_val`` and, unless ``n_steps`` is set,
        for the practical preset's networks on tables.
    oob_score : bool, default=False
        Whether to keep each training row's held-out answer, as scikit-learn's forests do.
    max_time : float or None, default=None
        Seconds that ``fit`` may take, apart from compiling. Networks then take fewer steps, and
        fewer are trained. Such a fit is not reproducible bit for bit.
    warm_start : bool, default=False
        Whether ``fit`` uses the previous fit's seed again. It always starts anew; ``partial_fit``
        continues a model.
    engine : {"auto", "numpy", "numba"}, default="auto"
        "auto" is "numba" if the extra ``fast`` is installed, except for a fit so small that NumPy
        ends before numba could load. The engines round differently, so they fit different, equally
        good models. Setting "numpy" on a fitted model makes it predict without compiling.
    n_jobs : int or None, default=None
        How many cores to use, as in joblib. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the starting weights and the mini-batches.
    verbose : int, default=0
        1 shows a progress bar, and then ``inspection.summary``, on standard error."""

ATTRIBUTES = """\
    n_features_in_ : int
        ``n_tokens_ * token_dim_``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names, if X was a data frame whose names are all strings.
    feature_importances_ : ndarray of shape (n_features_in_,)
        After ``fit`` on 2-D input: each column's share of the squared change in f when its value
        is taken from another training row. It is rough, being measured on at most 128 rows.
    structure_ : {"table", "sequence"}
        How X was read.
    feature_types_ : ndarray of shape (n_features_in_,)
        For a table, how each column was read: "numeric", "categorical", "datetime", "text",
        "sequence" or "ignored".
    token_dim_ : int
        d.
    n_tokens_ : int
        l: the length of the longest training row, padding included, before any grouping. In a
        table, the number of columns.
    input_centre_, input_scale_ : ndarray of shape (l, d) or (1, d)
        With ``standardize=True``, the networks read ``(x - input_centre_) / input_scale_``. The
        manual's page on the model says what happens beyond 5. Here a date is eight columns, an
        ordered category two, an ignored column none, and a category's code is not scaled.
    beta_ : float
        The truncation level.
    radius_ : ndarray of shape (K,)
        The radius of each network's ball; infinite for one that is fitted in closed form.
    outer_weights_ : ndarray of shape (K,)
        w, with an entry for each network that the model keeps.
    kinds_ : dict
        For each kind of network that the fit tried, the total of its outer weights.
    outer_weights_path_ : ndarray of shape (n_iter_ + 1, n_networks)
        w at the start and after each step of the latest call. Only under "pgd".
    architectures_ : list of dict
        Each network's "kind", "family" and "view", its values of the parameters that shape it,
        and how it groups the input: each of its "n_tokens" tokens stands for "group" input tokens.
    engine_ : str
        The engine that fitted the model.
    n_iter_ : int
        The most steps that any network took.
    loss_curve_ : ndarray
        The training loss. Under "pgd" it is the mixture's, at the start and after each step. Under
        "adam" it is the mean mini-batch loss, at each step, of the networks still training.
    validation_loss_curve_ : ndarray
        The same steps' loss on held-out rows, if there were any. Under "adam" it is the mean over
        the networks, interpolated between their checks.
    held_out_loss_ : float
        The mixture's loss on rows that it did not train on, or NaN if there were none. Those rows
        chose w, so it is a little optimistic. After ``partial_fit``, it is the
        loss on the latest batch before learning from it."""
