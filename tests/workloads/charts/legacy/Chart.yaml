apiVersion: v2
name: legacy
description: A stand-in for the legacy chart, whose release owns the class.
version: 1.0.0
