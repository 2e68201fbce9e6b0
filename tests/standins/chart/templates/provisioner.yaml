{{- if .Values.storageClass.create }}{{ fail "the chart must not own a class" }}{{ end }}
{{- $name := .Values.fullnameOverride }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:persistent-volume-provisioner
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {release: {{ .Release.Name }}}}
  template:
    metadata: {labels: {release: {{ .Release.Name }}}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
      - name: provisioner
        image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
        env:
        - name: PROVISIONER_NAME
          value: {{ .Values.storageClass.provisionerName }}
        - name: NFS_SERVER
          value: {{ .Values.nfs.server }}
        - name: NFS_PATH
          value: {{ .Values.nfs.path }}
        volumeMounts: [{name: export, mountPath: /persistentvolumes}]
      volumes:
      - name: export
        nfs:
          server: {{ .Values.nfs.server }}
          path: {{ .Values.nfs.path }}
