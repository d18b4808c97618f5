//! Boot images, and what an instance needs in order to boot one.

use serde_json::json;

use super::spec::Spec;
use super::{catalog, errors, ok};
use crate::http::{Answer, Reply};
use crate::world::Call;

struct Image {
    project: &'static str,
    family: &'static str,
    architecture: &'static str,
    gibibytes: u64,
}

#[rustfmt::skip]
const IMAGES: &[Image] = &[
    Image { project: "cos-cloud", family: "cos-stable", architecture: "X86_64", gibibytes: 10 },
    Image { project: "cos-cloud", family: "cos-arm64-stable", architecture: "ARM64", gibibytes: 10 },
    Image { project: "debian-cloud", family: "debian-13", architecture: "X86_64", gibibytes: 10 },
    Image { project: "demo", family: "large", architecture: "X86_64", gibibytes: 200 },
];

impl Image {
    /// Each family has one image.
    fn name(&self) -> String {
        format!("{}-v1", self.family)
    }

    fn at(url: &str) -> Option<&'static Self> {
        let (project, rest) = url.split_once("global/images/")?;
        let project = project.trim_end_matches('/').rsplit('/').next();
        let project = project.filter(|it| !it.is_empty()).unwrap_or("demo");
        IMAGES.iter().find(|image| {
            let is_named =
                rest.strip_prefix("family/") == Some(image.family) || rest == image.name();
            image.project == project && is_named
        })
    }
}

pub fn get(call: &Call) -> Answer {
    let image = Image::at(&call.request.path).ok_or_else(|| errors::not_found(call))?;
    Ok(ok(json!({
        "kind": "compute#image",
        "name": image.name(),
        "family": image.family,
        "status": "READY",
        "architecture": image.architecture,
        "diskSizeGb": image.gibibytes.to_string(),
    })))
}

/// An image that the simulator does not know boots anywhere.
pub fn check_boots(spec: &Spec) -> Result<(), Reply> {
    let boot_disk = spec
        .disks
        .iter()
        .find(|disk| disk.get("boot") == Some(&json!(true)));
    let Some(source) = boot_disk.and_then(|disk| disk.get("initializeParams")) else {
        return Ok(());
    };
    let Some(image) = source["sourceImage"].as_str().and_then(Image::at) else {
        return Ok(());
    };
    let size = &source["diskSizeGb"];
    let size = size.as_u64().or_else(|| size.as_str()?.parse().ok());
    if let Some(size) = size.filter(|size| *size < image.gibibytes) {
        return Err(errors::invalid(format!(
            "Invalid value for field 'resource.disks[0].initializeParams.diskSizeGb': '{size}'. \
             Requested disk size cannot be smaller than the image size ({} GB)",
            image.gibibytes
        )));
    }
    let (needed, actual) = (
        image.architecture,
        catalog::architecture(&spec.machine_type),
    );
    if needed != actual {
        let message = format!(
            "Invalid resource usage: 'Requested boot disk architecture ({needed}) is not \
             compatible with machine type architecture ({actual}).'."
        );
        return Err(errors::error(400, "invalidResourceUsage", &message));
    }
    Ok(())
}
