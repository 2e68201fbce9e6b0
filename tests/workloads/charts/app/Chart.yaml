apiVersion: v2
name: app
description: A Deployment with a claim, and a StatefulSet with a claim template.
version: 1.0.0
