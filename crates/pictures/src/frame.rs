//! Where the rows, columns and channels of a picture lie in an input.

use tfmill_tensor::Tensor;

const CHANNEL_COUNTS: [i64; 3] = [1, 3, 4];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    /// The height and the width, where they are fixed.
    pub size: [Option<usize>; 2],
    /// 1 for grey, 3 for RGB and 4 for RGBA.
    pub channels: usize,
    pub channel_axis: ChannelAxis,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChannelAxis {
    Last,
    First,
    Absent,
}

impl Frame {
    /// From an input's sizes, in which a negative one is open. `None` if it takes no pictures.
    pub fn of(shape: &[i64]) -> Option<Frame> {
        let counts = |size: i64| CHANNEL_COUNTS.contains(&size);
        let (size, channels, channel_axis) = match *shape {
            [_, height, width, channels] if counts(channels) => {
                ([height, width], channels, ChannelAxis::Last)
            }
            [_, channels, height, width] if counts(channels) => {
                ([height, width], channels, ChannelAxis::First)
            }
            [height, width, channels] if counts(channels) => {
                ([height, width], channels, ChannelAxis::Last)
            }
            [channels @ 3, height, width] => ([height, width], channels, ChannelAxis::First),
            [_, height, width] => ([height, width], 1, ChannelAxis::Absent),
            _ => return None,
        };
        let size = size.map(|it| usize::try_from(it).ok());
        Some(Frame { size, channels: channels as usize, channel_axis })
    }

    /// One picture with the channels last, as the input has it.
    pub fn arrange(self, picture: Tensor) -> Result<Tensor, tfmill_tensor::Error> {
        match self.channel_axis {
            ChannelAxis::Last => Ok(picture),
            ChannelAxis::First => picture.transpose(&[2, 0, 1]),
            ChannelAxis::Absent => picture.reshape(&picture.shape()[..2]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ChannelAxis::*, *};

    #[test]
    fn channels_are_found_by_their_number() {
        let of = |shape: &[i64]| Frame::of(shape).map(|it| (it.size, it.channels, it.channel_axis));
        assert_eq!(of(&[-1, 8, -1, 3]), Some(([Some(8), None], 3, Last)));
        assert_eq!(of(&[1, 3, 8, 9]), Some(([Some(8), Some(9)], 3, First)));
        assert_eq!(of(&[8, 9, 1]), Some(([Some(8), Some(9)], 1, Last)));
        assert_eq!(of(&[-1, 28, 28]), Some(([Some(28); 2], 1, Absent)));
        assert_eq!([of(&[1, 784]), of(&[1, 8, 8, 8])], [None; 2]);
    }
}
