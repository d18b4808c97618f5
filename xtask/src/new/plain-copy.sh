cp -r reference-providers/digitalocean ~/acme-provider
sed -i.orig "s|\"\.\./\.\./|\"$PWD/|" ~/acme-provider/Cargo.toml
