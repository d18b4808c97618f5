//! Which types and zones can launch from an instance template.

use scalewright::{Constraints, Result};

use super::{
    Instances,
    model::{DiskSource, Template},
};
use crate::catalog::region_of;

impl Instances {
    pub(super) async fn constraints_of(&self, link: &str) -> Result<Constraints> {
        let template: Template = self.compute.template(link).await?;
        let mut constraints = Constraints::default();
        if let Some(disk) = template.disks.iter().find(|disk| disk.boot) {
            constraints.architecture = match &*self.architecture(&disk.initialize_params).await? {
                "X86_64" => Some("amd64".to_owned()),
                "ARM64" => Some("arm64".to_owned()),
                _ => None,
            };
        }
        if let [_, _, "regions", region, ..] =
            self.compute.path_of(link).split('/').collect::<Vec<_>>()[..]
        {
            let zones = self.compute.settings.zones.iter();
            let within = zones.filter(|zone| region_of(zone) == region);
            constraints.zones = Some(within.cloned().collect());
        }
        Ok(constraints)
    }

    async fn architecture(&self, disk: &DiskSource) -> Result<String> {
        if disk.source_image.is_empty() {
            return Ok(disk.architecture.clone());
        }
        match self.compute.image(&disk.source_image).await {
            Ok(image) if !image.architecture.is_empty() => Ok(image.architecture),
            Err(error) if error.kind().is_retried() => Err(error),
            // An image can be usable and not readable. A launch's refusal then says what fits.
            _ => Ok(disk.architecture.clone()),
        }
    }
}
