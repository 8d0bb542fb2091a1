//! Internal to tfmill: folders of pictures as the inputs of a model.
//!
//! Errors are messages for the user.

mod frame;
mod normalization;

pub use frame::{ChannelAxis, Frame};
pub use normalization::Normalization;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, Limits};
use std::path::{Path, PathBuf};
use tfmill_tensor::Tensor;
use walkdir::{DirEntry, WalkDir};

const ENDINGS: [&str; 3] = ["png", "jpg", "jpeg"];
/// Of one picture's pixels, before or after resizing: 170 million of them in colour.
const MOST_BYTES: u64 = 512 << 20;

pub fn has_picture_ending(path: &Path) -> bool {
    path.extension().is_some_and(|own| ENDINGS.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// The pictures in `folder` and below it, in the order of their names. It may be one picture.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, String> {
    // Notebooks keep copies in hidden folders, and macOS notes in hidden files that end in `.jpg`.
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_shown) {
        match entry {
            Ok(it) if it.file_type().is_file() && has_picture_ending(it.path()) => {
                files.push(it.into_path())
            }
            Ok(_) => {}
            // A link that leads back or nowhere matters only if it stands for a picture.
            Err(cause)
                if cause.path().is_some_and(|it| it.is_symlink() && !has_picture_ending(it)) => {}
            Err(cause) => {
                return Err(format!("cannot read the pictures in {}: {cause}", folder.display()));
            }
        }
    }
    match files.is_empty() {
        true => Err(format!("{} holds no PNG or JPEG picture", folder.display())),
        false => Ok(files),
    }
}

/// A picture, the right way up.
pub struct Picture(DynamicImage);

impl Picture {
    pub fn read(file: &Path) -> Result<Picture, String> {
        let image = decode(file);
        image
            .map(Picture)
            .map_err(|cause| format!("cannot read the picture {}: {cause}", file.display()))
    }

    /// The height and the width.
    pub fn size(&self) -> [usize; 2] {
        [self.0.height() as usize, self.0.width() as usize]
    }

    /// Its pixels from 0 to 255, stretched to `[height, width]`, with the channels last.
    pub fn pixels(self, [height, width]: [usize; 2], channels: usize) -> Result<Tensor, String> {
        let bytes = (height as u64).saturating_mul(width as u64).saturating_mul(channels as u64);
        // Resizing goes through rows of floats at the old width.
        let between = (height as u64).saturating_mul(u64::from(self.0.width()) * 16);
        if bytes == 0 || bytes > MOST_BYTES || between > 4 * MOST_BYTES {
            return Err(format!("a picture cannot be resized to {width} by {height} pixels"));
        }
        let image: DynamicImage = match channels {
            1 => self.0.into_luma8().into(),
            3 => self.0.into_rgb8().into(),
            _ => self.0.into_rgba8().into(),
        };
        let resized = image.resize_exact(width as u32, height as u32, FilterType::Triangle);
        Ok(Tensor::from_vec(&[height, width, channels], resized.into_bytes()))
    }
}

fn decode(file: &Path) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::open(file)?.with_guessed_format()?.into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MOST_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}
