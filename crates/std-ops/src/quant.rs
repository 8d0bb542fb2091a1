//! The ops that state quantization apart from any back end. TensorFlow has them twice: as
//! `quantfork` for LiteRT, and as `quantization` for its own quantizer.

macro_rules! dialect {
    ($module:ident: $stats:literal, $quantize:literal, $dequantize:literal, $storage:literal) => {
        pub mod $module {
            use tfmill_ir::{Dialect, Tensor, Traits};

            pub static DIALECT: Dialect =
                Dialect { ops: &[OPS], ..Dialect::new(stringify!($module)) };

            tfmill_ir::op! {
                OPS in DIALECT;

                /// Gives its operand back, and records the range that it was seen to have.
                $stats Stats(arg) -> (result) {
                    whole as "layerStats": Tensor,
                    per_axis as "axisStats": Option<Tensor>,
                    axis: Option<i64>,
                }
                traits: Traits::PURE, infer: |q| Some(vec![q.ty(0)?]);

                $quantize Quantize(arg) -> (result) {} traits: Traits::PURE;

                $dequantize Dequantize(arg) -> (result) {} traits: Traits::PURE;

                /// Sees quantized values as the integers that store them, or the other way round.
                $storage StorageCast(arg) -> (result) {} traits: Traits::PURE;
            }
        }
    };
}

dialect!(quantfork: "quantfork.stats", "quantfork.qcast", "quantfork.dcast", "quantfork.scast");
dialect!(
    quantization: "quantization.stats", "quantization.qcast", "quantization.dcast", "quantization.scast"
);
