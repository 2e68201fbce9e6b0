{{- define "claim" -}}
{accessModes: [ReadWriteMany], storageClassName: {{ .Values.storageClass }}, resources: {requests: {storage: 1Gi}}}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }}, labels: {tier: {{ .Values.tier }}}}
spec: {{ include "claim" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, labels: {tier: {{ .Values.tier }}}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {web: {{ .Release.Name }}}}
  template:
    metadata: {labels: {web: {{ .Release.Name }}}}
    spec:
      containers:
      - {name: web, image: "localhost/lab/busybox:1", volumeMounts: [{name: files, mountPath: /files}]}
      volumes: [{name: files, persistentVolumeClaim: {claimName: {{ .Release.Name }}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ .Release.Name }}-db, labels: {tier: {{ .Values.tier }}}}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: db
  selector: {matchLabels: {db: {{ .Release.Name }}}}
  template:
    metadata: {labels: {db: {{ .Release.Name }}}}
    spec:
      containers:
      - {name: db, image: "localhost/lab/busybox:1", volumeMounts: [{name: data, mountPath: /data}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {{ include "claim" . }}
