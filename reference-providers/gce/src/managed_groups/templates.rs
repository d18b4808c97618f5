//! Reads the templates and machine types of many groups in few requests.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use scalewright::Result;
use tokio::sync::{Mutex, OnceCell};

use super::{MOST_SINGLE_READS, model::Template};
use crate::{
    api::{Compute, Zone},
    model::MachineType,
};

/// Lasts for one list, since a template can be deleted and made anew under its name.
pub struct Reads<'a> {
    compute: &'a Compute,
    templates: OnceEach<Template>,
    machine_types: OnceEach<MachineType>,
}

impl<'a> Reads<'a> {
    pub fn new(compute: &'a Compute) -> Self {
        Self {
            compute,
            templates: OnceEach(Mutex::default()),
            machine_types: OnceEach(Mutex::default()),
        }
    }

    /// Lists each collection that holds many of these templates. What that misses is read singly.
    pub async fn prefetch(&self, links: &[&str]) {
        let mut collections = HashMap::<String, HashSet<String>>::new();
        for link in links {
            if let Some((collection, name)) = self.compute.path_of(link).rsplit_once('/') {
                let names = collections.entry(collection.to_owned()).or_default();
                names.insert(name.to_owned());
            }
        }
        collections.retain(|_, names| names.len() > MOST_SINGLE_READS);
        for (collection, names) in collections {
            let mut listed = self
                .compute
                .templates(&collection)
                .await
                .unwrap_or_default();
            listed.retain(|template| names.contains(&template.name));
            for template in listed {
                let path = format!("{collection}/{}", template.name);
                let cell = OnceCell::from(Ok(Arc::new(template.properties)));
                self.templates.0.lock().await.insert(path, Arc::new(cell));
            }
        }
    }

    pub async fn template(&self, link: &str) -> Result<Arc<Template>> {
        let read = self.compute.template(link);
        self.templates.get(self.compute.path_of(link), read).await
    }

    pub async fn machine_type(&self, zone: Zone<'_>, name: &str) -> Result<Arc<MachineType>> {
        let read = self.compute.machine_type(zone, name);
        self.machine_types.get(zone.path(name), read).await
    }
}

type Answer<T> = OnceCell<Result<Arc<T>>>;

/// Gives all who ask for one key the answer to one request.
struct OnceEach<T>(Mutex<HashMap<String, Arc<Answer<T>>>>);

impl<T> OnceEach<T> {
    async fn get(&self, key: String, read: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let cell = self.0.lock().await.entry(key).or_default().clone();
        let answer = cell.get_or_init(|| async { read.await.map(Arc::new) });
        answer.await.clone()
    }
}
