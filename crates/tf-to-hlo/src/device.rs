//! What depends on the device that XLA compiles for.

use tfmill_ir::{Builder, Tensor, bail};
use tfmill_rewrite::{Pass, options};

pub const CPU: &str = "XLA_CPU_JIT";
const GPU: &str = "XLA_GPU_JIT";
const TPU: &str = "XLA_TPU_JIT";
pub const TYPES: [&str; 3] = [CPU, GPU, TPU];

pub const PHILOX: i32 = 1;
pub const XLA_DEFAULT: i32 = 3;

options! {
    pub struct TransformsOptions {
        /// XLA_CPU_JIT, XLA_GPU_JIT or XLA_TPU_JIT
        device_type: String = String::new(),
    }
}

pub static TRANSFORMS: Pass<TransformsOptions> = Pass::on_functions(
    "tfxla-device-specific-transforms",
    "Replaces the question for the device's random number algorithm by its answer",
    |ir, function, run| {
        let algorithm = match run.options.device_type.as_str() {
            CPU | GPU => PHILOX,
            TPU => XLA_DEFAULT,
            "" => return Ok(()),
            other => bail!("knows no device type '{other}'"),
        };
        for op in ir.find_all(function, "tf.StatelessRandomGetAlg") {
            let answer = Builder::before(ir, op).constant(Tensor::scalar(algorithm));
            ir.replace(op, &[answer]);
        }
        Ok(())
    },
);
