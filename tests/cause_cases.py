"""A script with one case for each known cause.

Where the advice has no diff, the case follows it by hand under `fixed`, and `ADVICE` has the words that it follows.
"""

from harness import TINY_MODEL

# Each case runs in a child of one script, as a series of its own, so that TensorFlow is imported once for all.
FRAME = """
import collections, ctypes, logging, mmap, multiprocessing, os, sys, threading, time
import fitguard, tracker
import keras, matplotlib.pyplot as plt, numpy as np, tensorflow as tf
plt.switch_backend("Agg")

def each_epoch(action, epochs=12):
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: action(epoch))
    model.fit(x, y, epochs=epochs, verbose=0, callbacks=[callback])

def new_model(optimizer="sgd", table=0, **options):
    fresh = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1), keras.layers.Dense(1)])
    fresh.compile(optimizer, "mse", **options)
    fresh.table = np.ones(table)
    return fresh

def loop(step, epochs=12):
    data = tf.data.Dataset.from_tensor_slices((x, y)).batch(32)
    for epoch in range(epochs):
        for batch in data:
            step(epoch, *batch)

def descend(xb, yb, rate=0.1):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(xb) - yb) ** 2)
    for weight, gradient in zip(model.trainable_weights, tape.gradient(loss, model.trainable_weights)):
        weight.assign_sub(rate * gradient)

def run_case(name, fixed):
    exec(SETUP, globals())
    globals()[name](fixed)
"""

CASES = """
def kept_arrays(fixed):
    seen = []
    def keep(epoch):
        seen.append(np.ones(2**17))  # kept-arrays
        assert seen[-1].size == seen[-2:][0].size
    each_epoch(keep)

def kept_tensors(fixed):
    outputs = []
    def keep(epoch):
        outputs.append(tf.fill([2**18], 1.0) + 1)  # kept-tensors
    each_epoch(keep)

def kept_objects(fixed):
    rows = {}
    def keep(epoch):
        rows[epoch] = [{"loss": index / 3} for index in range(5000)]  # kept-objects
    each_epoch(keep)

def kept_closures(fixed):
    hooks = []
    def keep(epoch):
        weights = np.ones(2**17)
        hooks.append(lambda: weights.sum())  # kept-closures
    each_epoch(keep)

def kept_exceptions(fixed):
    errors = []
    def decode():
        frame = np.ones(2**17)
        raise ValueError(len(frame))
    def keep(epoch):
        try:
            decode()
        except ValueError as error:
            errors.append(error)  # kept-exceptions
    each_epoch(keep)

def kept_views(fixed):
    firsts = []
    def keep(epoch):
        scores = np.ones((2**10, 2**7))
        firsts.append(scores[0])  # kept-views
    each_epoch(keep)
    np.mean(firsts)

def memo_never_hits(fixed):
    memo = {}
    def features(key):
        if key not in memo:
            memo[key] = np.ones(2**17)  # memo-never-hits
        return memo[key]
    each_epoch(lambda epoch: features(time.time()))

def oversized_buffer(fixed):
    replay = collections.deque(maxlen=50_000_000)
    def keep(epoch):
        replay.append(np.ones(2**17))  # oversized-buffer
    each_epoch(keep)

def library_holder(fixed):
    def log(epoch):
        tracker.track(np.ones(2**17).mean() if fixed else np.ones(2**17))  # library-holder
    each_epoch(log)

def kept_histories(fixed):
    results = []
    for _ in range(9):
        history = new_model(table=2**19).fit(x, y, verbose=0)
        results.append(history)  # kept-histories
        keras.backend.clear_session()

def kept_models(fixed):
    trained = []
    for index in range(9):
        member = new_model(table=2**19)
        member.fit(x, y, verbose=0)
        trained.append(member.save(f"{index}.keras") if fixed else member)  # kept-models
        keras.backend.clear_session()

def search_keeps_models(fixed):
    trials = []
    for index in range(9):
        member = new_model(table=2**19)
        loss = member.fit(x, y, verbose=0).history["loss"][-1]
        trials.append((loss, member))  # search-keeps-models
        if fixed:
            trials[:] = [min(trials, key=lambda trial: trial[0])]
        keras.backend.clear_session()
    min(trials, key=lambda trial: trial[0])

def new_architectures(fixed):
    for trial in range(12):
        size = 64 if fixed else 64 + 8 * trial
        member = keras.Sequential([keras.layers.Dense(units, "relu") for units in (size, size // 2, 1)])
        member.compile("sgd", "mse")
        member.fit(x, y, verbose=0)  # new-architectures
        keras.backend.clear_session()

def larger_inputs(fixed):
    class Rows(keras.utils.PyDataset):
        def __len__(self):
            return size
        def __getitem__(self, index):
            return np.ones((2**15, 8), "float32"), np.ones((2**15, 1), "float32")
    pool = np.ones((2**15 * 10, 9), "float32")
    for size in range(1, 11):
        given = [Rows()] if fixed else np.hsplit(pool[: 2**15 * size], [8])
        model.fit(*given, batch_size=None if fixed else 2**15, verbose=0)  # larger-inputs

def custom_gradients(fixed):
    @tf.custom_gradient  # custom-gradients
    def rounded(value):
        inside = value * np.ones(2**18, "float32")
        return tf.round(value), lambda upstream: upstream * inside[0]
    once = tf.function(lambda: rounded(tf.constant(1.0)))
    each_epoch(lambda epoch: (once if fixed else tf.function(lambda: rounded(tf.constant(1.0))))())

def dataset_saves(fixed):
    def archive(epoch):
        rows = np.ones(2**17)
        np.save("rows", rows) if fixed else tf.data.Dataset.from_tensors(rows).save(f"rows{epoch}")  # dataset-saves
    each_epoch(archive)

def reloaded_models(fixed):
    module = tf.Module()
    pairs = tf.lookup.KeyValueTensorInitializer(np.arange(50_000).astype(str), np.arange(50_000))
    module.table = tf.lookup.StaticHashTable(pairs, -1)
    tf.saved_model.save(module, "encoder")
    once = tf.saved_model.load("encoder")
    each_epoch(lambda epoch: once if fixed else tf.saved_model.load("encoder"))  # reloaded-models

def open_tape(fixed):
    with tf.GradientTape(persistent=True) as tape:  # open-tape
        def step(epoch, xb, yb):
            if fixed:
                tape.reset()
            loss = tf.reduce_mean(tf.tile(model(xb), [1, 2**12]) ** 2)
            with tape.stop_recording():
                tape.gradient(loss, model.trainable_weights)
        loop(step)

def eager_py_function(fixed):
    def step(epoch, xb, yb):
        wide = tf.tile(xb, [1, 2**9])
        with tf.GradientTape():
            np.square(wide.numpy()) if fixed else tf.py_function(np.square, [wide], tf.float32)  # eager-py-function
        descend(xb, yb)
    loop(step)

def py_function_anew(fixed):
    once = tf.function(lambda table: tf.py_function(np.sum, [table], tf.float64))
    def total(epoch):
        table = np.ones(2**17)
        once(table) if fixed else tf.py_function(lambda: table.sum(), [], tf.float64)  # py-function-anew
    each_epoch(total)

def rebuilt_models(fixed):
    for _ in range(10):
        new_model("adam").fit(x, y, verbose=0, validation_split=0.5)  # rebuilt-models
        if fixed:
            keras.backend.clear_session()

def compiled_again(fixed):
    for _ in range(14):
        if not fixed:
            model.compile("adam", "mse")
        model.train_on_batch(x, y)  # compiled-again
        fitguard.epoch()

def xla_cache(fixed):
    for _ in range(9):
        new_model(jit_compile=not fixed).fit(x, y, verbose=0)  # xla-cache
        keras.backend.clear_session()

def unclosed_figures(fixed):
    def plot(epoch):
        figure, _ = plt.subplots(1, 2)  # unclosed-figures
        if fixed:
            plt.close(figure)
    each_epoch(plot)

def unclosed_mappings(fixed):
    regions = []
    def stage(epoch):
        regions.append(mmap.mmap(-1, 2**20))  # unclosed-mappings
        regions[-1].write(bytes(2**20))
        if fixed:
            regions.pop().close()
    each_epoch(stage)

def growing_dataset(fixed):
    base = data = tf.data.Dataset.from_tensors(np.ones(2**17))
    def extend(epoch):
        nonlocal data
        data = (base if fixed else data).concatenate(tf.data.Dataset.from_tensors(np.ones(2**17)))  # growing-dataset
    each_epoch(extend)

def retracing(fixed):
    traced = tf.function(descend)
    def step(epoch, xb, yb):
        rate = 0.9**epoch / 10
        traced(xb, yb, tf.constant(rate) if fixed else rate)  # retracing
    loop(step)

def growing_shapes(fixed):
    for size in range(20, 34):
        size = 32 if fixed else size
        model.fit(x[:size], y[:size], batch_size=size, verbose=0)  # growing-shapes

def seeded_random_ops(fixed):
    generator, traced = tf.random.Generator.from_seed(0), tf.function(descend)
    def step(epoch, xb, yb):
        for _ in range(10):
            noise = (generator if fixed else tf.random).normal(xb.shape)  # seeded-random-ops
        traced(xb + noise, yb)
    loop(step)

def graph_growth(fixed):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        train = tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(tf.Variable(1.0) ** 2)
        session.run(tf.compat.v1.global_variables_initializer())
        total = tf.reduce_sum(np.random.rand(2**15))
        for _ in range(40):
            session.run(train)
            total = total if fixed else tf.reduce_sum(np.random.rand(2**15))  # graph-growth

def repeated_saving(fixed):
    checkpoint = tf.train.Checkpoint(weights=[weight.value for weight in model.weights])
    def save(epoch):
        for _ in range(8):
            checkpoint.write("saved") if fixed else model.save_weights("saved.weights.h5")  # repeated-saving
    each_epoch(save)

def native_memory(fixed):
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    def decode(epoch):
        block = libc.malloc(2**20)  # native-memory
        if fixed:
            libc.free(ctypes.c_void_p(block))
    each_epoch(decode)

made = {}

def make(key):
    made[key] = np.ones(2**19)  # worker-process

def worker_process(fixed):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        each_epoch(lambda epoch: pool.apply(make, [epoch]), epochs=16)

def log_handlers(fixed):
    log = logging.getLogger("training")
    def add(epoch):
        log.addHandler(handler := logging.FileHandler("training.log"))  # log-handlers
        if fixed:
            log.removeHandler(handler), handler.close()
    each_epoch(add, epochs=20)

def open_files(fixed):
    def read(epoch):
        descriptor = os.open(__file__, os.O_RDONLY)
        if fixed:
            os.close(descriptor)
    each_epoch(read, epochs=20)

def threads(fixed):
    from concurrent.futures import ThreadPoolExecutor
    pool = ThreadPoolExecutor(1)
    def work(epoch):
        pool.submit(int) if fixed else threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    each_epoch(work, epochs=20)
"""

MAIN = f"""
SETUP = {TINY_MODEL!r}
for name in sys.argv[2:]:
    child = multiprocessing.get_context("fork").Process(target=run_case, args=[name, sys.argv[1] == "fixed"])
    child.start()
    child.join()
    assert child.exitcode == 0
    print(child.pid)
"""

SCRIPT = FRAME + CASES + MAIN
# Installed with `pip install --target`.
LIBRARY = {
    "tracker.py": "_seen = []\n\ndef track(value):\n    _seen.append(value)\n",
    "tracker-1.dist-info/RECORD": "tracker.py,,\n",
    "tracker-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tracker\nVersion: 1\n",
}
ADVICE = {
    "compiled-again": "Call `compile` once",
    "custom-gradients": "`tf.function` once",
    "dataset-saves": "`np.save`",
    "eager-py-function": "directly on `tensor.numpy()`",
    "graph-growth": "before the loop",
    "growing-dataset": "build it from the source each time",
    "growing-shapes": "keep the batch size fixed",
    "kept-models": "each model to a file",
    "larger-inputs": "`PyDataset`",
    "library-holder": "Pass a summary instead",
    "log-handlers": "`logger.removeHandler(handler)` and `handler.close()`",
    "native-memory": "Free what the call hands out",
    "new-architectures": "fewer sizes",
    "open-files": "close each",
    "open-tape": "`tape.reset()`",
    "py-function-anew": "once, before the loop",
    "rebuilt-models": "`keras.backend.clear_session()`",
    "reloaded-models": "Load it once",
    "repeated-saving": "`tf.train.Checkpoint`",
    "retracing": "Pass `rate` to `descend` as a tensor: `tf.constant(rate)`",
    "search-keeps-models": "Keep only the best model so far",
    "seeded-random-ops": "`tf.random.Generator`",
    "threads": "one thread or pool",
    "unclosed-figures": "`plt.close(figure)`",
    "unclosed-mappings": "each `mmap`",
    "xla-cache": "`jit_compile=False`",
}
