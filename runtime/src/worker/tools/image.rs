//! Which images a model can be shown.

use base64::{Engine, engine::general_purpose::STANDARD};
use imagesize::ImageType;

use crate::model::Image;

/// The model services take 5 MB of base64.
pub(super) const LARGEST_BYTES: u64 = 3_750_000;
const LONGEST_SIDE: usize = 8000;

/// The media type of the image that starts with these bytes.
pub(super) fn media_type(start: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(start).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        // A text may well start with "GIF8" or "RIFF", and has no NUL.
        ImageType::Gif if start.contains(&0) => Some("image/gif"),
        ImageType::Webp if start.contains(&0) => Some("image/webp"),
        _ => None,
    }
}

/// The image in `bytes`. An error says why a service would refuse it, and follows the image's name.
pub(crate) fn image_from(bytes: &[u8]) -> Result<Image, String> {
    let media_type = media_type(bytes).ok_or("is not a PNG, JPEG, GIF or WebP image")?;
    if bytes.len() as u64 > LARGEST_BYTES {
        return Err(format!(
            "has over {LARGEST_BYTES} bytes, the most that an image may have"
        ));
    }
    let size = imagesize::blob_size(bytes).map_err(|_| "is a damaged image")?;
    if size.width.max(size.height) > LONGEST_SIDE {
        return Err(format!(
            "is {} by {} pixels, and no side may be over {LONGEST_SIDE}, so crop or scale a copy",
            size.width, size.height
        ));
    }
    Ok(Image {
        media_type,
        base64: STANDARD.encode(bytes),
    })
}
