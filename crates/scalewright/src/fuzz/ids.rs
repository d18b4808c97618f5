use proptest::prelude::*;

use super::{config, damaged_text};
use crate::autoscaler::{parse_placeholder, placeholder};

const TOKENS: &[&str] = &[
    "/",
    "//",
    ":",
    "pending/",
    "scalewright://",
    " ",
    "%2F",
    "é",
];

/// A group and a launch's name. The IDs of a cloud's own groups may have slashes.
fn parts() -> impl Strategy<Value = (String, String)> {
    ("[a-zA-Z0-9./-]{1,40}", "[a-z0-9-]{1,63}")
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn a_placeholder_gives_back_its_group_and_name((group, name) in parts()) {
        let id = placeholder(&group, &name);
        prop_assert_eq!(parse_placeholder(&id), Some((&*group, &*name)));
    }

    #[test]
    fn no_other_text_names_the_same_launch(
        id in damaged_text(parts().prop_map(|(group, name)| placeholder(&group, &name)), TOKENS),
    ) {
        if let Some((group, name)) = parse_placeholder(&id) {
            prop_assert_eq!(&placeholder(group, name), &id);
        }
    }
}
