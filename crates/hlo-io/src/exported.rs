//! What `serialize()` of `jax.export` writes: a flatbuffer around a portable artifact.

use tfmill_ir::{Builder, Ir, Op, Result, Tensor, ensure};

const PLATFORMS: usize = 9;
const ARTIFACT: usize = 13;
const KEPT_ARGUMENTS: usize = 15;

pub struct Exported<'a> {
    file: &'a [u8],
    root: usize,
    pub artifact: &'a [u8],
}

impl<'a> Exported<'a> {
    /// The file has no mark of its own, so it is known by the artifact in it.
    pub fn read(file: &'a [u8]) -> Option<Exported<'a>> {
        let outer = Exported { file, root: follow(file, 0)?, artifact: &[] };
        let artifact = elements(file, outer.field(ARTIFACT)?, 1)?.1;
        artifact.starts_with(b"ML\xefR").then_some(Exported { artifact, ..outer })
    }

    /// For each input of `main`, its place among the function's arguments. JAX drops unused ones.
    pub fn kept_arguments(&self) -> Option<Vec<usize>> {
        let places = elements(self.file, self.field(KEPT_ARGUMENTS)?, 2)?.1.as_chunks().0;
        Some(places.iter().map(|&it| u16::from_le_bytes(it).into()).collect())
    }

    /// With several platforms, `main` first takes the index of one. This makes it the CPU's.
    pub fn choose_platform(&self, ir: &mut Ir, main: Op) -> Result {
        let platforms = self.platforms().ok_or("its list of platforms is damaged")?;
        let (Some(body), 2..) = (ir.body(main), platforms.len()) else { return Ok(()) };
        let cpu = platforms.iter().position(|name| name.eq_ignore_ascii_case(b"cpu")).unwrap_or(0);
        let first = *ir.function_args(main).first().ok_or("its main function takes no platform")?;
        let index = ir.ty(first).dtype().and_then(|it| Tensor::scalar(cpu as i32).cast(it).ok());
        ensure!(ir.shape(first) == Some(&[]), "its main function takes no platform");
        let index = index.ok_or("its main function takes no platform")?;
        let index = Builder::at_start(ir, body).constant_in("stablehlo", index);
        ir.replace_uses(first, index);
        ir.retain_function_args(main, |at| at > 0);
        Ok(())
    }

    fn platforms(&self) -> Option<Vec<&'a [u8]>> {
        let (start, offsets) = elements(self.file, self.field(PLATFORMS)?, 4)?;
        let places = (start..start + offsets.len()).step_by(4);
        places.map(|at| Some(elements(self.file, at, 1)?.1)).collect()
    }

    fn field(&self, slot: usize) -> Option<usize> {
        let half =
            |at: usize| Some(usize::from(u16::from_le_bytes(*self.file.get(at..)?.first_chunk()?)));
        let vtable =
            self.root.checked_add_signed(-(word(self.file, self.root)? as i32 as isize))?;
        let entry =
            Some(4 + 2 * slot).filter(|&entry| half(vtable).is_some_and(|size| entry < size))?;
        Some(self.root + half(vtable + entry).filter(|&offset| offset > 0)?)
    }
}

fn word(file: &[u8], at: usize) -> Option<u32> {
    file.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn follow(file: &[u8], at: usize) -> Option<usize> {
    at.checked_add(word(file, at)? as usize)
}

/// The position and the bytes of the elements of the vector that `field` points at.
fn elements(file: &[u8], field: usize, width: usize) -> Option<(usize, &[u8])> {
    let vector = follow(file, field)?;
    let size = (word(file, vector)? as usize).checked_mul(width)?;
    Some((vector + 4, file.get(vector + 4..)?.get(..size)?))
}
