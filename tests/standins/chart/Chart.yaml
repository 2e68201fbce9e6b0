apiVersion: v2
name: subdir-stand-in
description: A STAND-IN for the subdir provisioner's chart. It reads the same values.
version: 0.1.0
