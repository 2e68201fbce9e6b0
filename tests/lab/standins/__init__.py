"""Stand-in images. A module here that defines `import_images(lab, rootfs)` runs at every boot."""
