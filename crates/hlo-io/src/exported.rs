//! What `serialize()` of `jax.export` writes: a flatbuffer around a portable artifact.

use tfmill_ir::{Builder, Bytes, Ir, Op, Result, Tensor, ensure};
use tfmill_tflite_files::table::{File, Table};

const PLATFORMS: u16 = 9;
const ARTIFACT: u16 = 13;
const KEPT_ARGUMENTS: u16 = 15;

pub struct Exported {
    pub artifact: Bytes,
    /// For each input of `main`, its place among the function's arguments. JAX drops unused ones.
    pub kept_arguments: Vec<usize>,
    platforms: usize,
    cpu: Option<usize>,
}

impl Exported {
    /// The file has no mark of its own, so it is known by the artifact in it.
    pub fn detect(file: &[u8]) -> bool {
        let file = File::borrowed(file);
        file.root().and_then(|root| root.view(ARTIFACT)).is_ok_and(|it| it.starts_with(b"ML\xefR"))
    }

    pub fn read(file: &Bytes) -> Result<Exported> {
        let file = File::new(file);
        let read = |root: Table| {
            let platforms = root.strings(PLATFORMS)?;
            Ok(Exported {
                artifact: root.bytes(ARTIFACT)?,
                kept_arguments: root
                    .vector::<u16>(KEPT_ARGUMENTS)?
                    .into_iter()
                    .map(usize::from)
                    .collect(),
                platforms: platforms.len(),
                cpu: platforms.iter().position(|name| name.eq_ignore_ascii_case(b"cpu")),
            })
        };
        Ok(file
            .root()
            .and_then(read)
            .or(Err("its list of platforms or of arguments is damaged"))?)
    }

    /// With several platforms, `main` first takes the index of one. This makes it the CPU's.
    pub fn choose_platform(&self, ir: &mut Ir, main: Op) -> Result {
        let (Some(body), 2..) = (ir.body(main), self.platforms) else { return Ok(()) };
        let cpu = self.cpu.unwrap_or(0);
        let first = *ir.function_args(main).first().ok_or("its main function takes no platform")?;
        let index = ir.ty(first).dtype().and_then(|it| Tensor::scalar(cpu as i32).cast(it).ok());
        ensure!(ir.shape(first) == Some(&[]), "its main function takes no platform");
        let index = index.ok_or("its main function takes no platform")?;
        let index = Builder::at_start(ir, body).constant_in("stablehlo", index);
        ir.replace_uses(first, index);
        ir.retain_function_args(main, |at| at > 0);
        Ok(())
    }
}
