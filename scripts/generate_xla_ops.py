"""Writes the names of the ops that XLA has a kernel for, as the installed TensorFlow knows them.

zoo/zoo python scripts/generate_xla_ops.py > crates/bridge/data/xla_ops.txt
"""

import tensorflow as tf
from tensorflow.python.framework import kernels


def main() -> None:
    # XLA registers its kernels when it first compiles something.
    tf.function(lambda x: x + x, jit_compile=True)(tf.constant(1.0))
    registered = kernels.get_all_registered_kernels().kernel
    print("\n".join(sorted({each.op for each in registered if each.device_type.endswith("_JIT")})))


if __name__ == "__main__":
    main()
