//! A class's credentials, which must stay out of what the lab shows and saves.

use scalewright_client::Secrets;
use scalewright_proto::karpenter::Class;

pub fn learn(secrets: &mut Secrets, class: &Class) {
    for value in class.credentials.iter().flat_map(|all| all.data.values()) {
        secrets.add(value);
    }
}

/// The text, less that class's credentials.
pub fn hide(text: &str, class: &Class) -> String {
    let mut secrets = Secrets::default();
    learn(&mut secrets, class);
    secrets.hide(text)
}
