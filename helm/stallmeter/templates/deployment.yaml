{{- if eq .Values.mode "workload" }}
{{- $workload := .Values.workload }}
{{- $sidecar := eq $workload.exporter "sidecar" }}
{{- $demo := not (or $workload.image $workload.command $workload.args) }}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- $selector := include "stallmeter.podSelector" . | fromYaml }}
{{- $store := "/run/stallmeter" }}
{{- if and $sidecar (semverCompare "<1.29.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "workload.exporter: sidecar needs Kubernetes 1.29 or later" }}
{{- end }}
{{- /* Pods restart for new buckets or to start pushing. The other keys apply while they run. */}}
{{- $config := include "stallmeter.config" . | fromYaml }}
{{- $readAtStart := list (dig "buckets" dict $config) (dig "push" "url" "" $config | empty) }}
{{- $annotations := include "stallmeter.scrapeAnnotations" . | fromYaml }}
{{- $_ := set $annotations "checksum/start-up-config" (toJson $readAtStart | sha256sum) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "stallmeter.metadata" (dict "root" .) }}
spec:
  replicas: {{ int $workload.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge $selector $workload.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge $annotations $workload.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: {{ not (empty $workload.serviceAccountName) }}
      securityContext: {{- toYaml $workload.podSecurityContext | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key := list "serviceAccountName" "runtimeClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $workload $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if $sidecar }}
      initContainers:
        - name: stallmeter
          restartPolicy: Always
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --store, {{ $store }}/store]
          env: {{- include "stallmeter.configEnv" . | nindent 12 }}
          ports: {{- include "stallmeter.port" . | nindent 12 }}
          {{- /* No readiness probe: the exporter must not take the workload out of service. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: stallmeter}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.sidecar.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            {{- include "stallmeter.configMount" . | nindent 12 }}
            - name: stallmeter-store
              mountPath: {{ $store }}
              readOnly: true
      {{- end }}
      containers:
        - name: workload
          image: {{ $workload.image | default $image | quote }}
          {{- if not $workload.image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- end }}
          {{- if $demo }}
          args: [demo, /usr/lib]
          {{- if not $workload.resources }}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {cpu: "1", memory: 512Mi}
          {{- end }}
          {{- end }}
          {{- range $key := list "command" "args" "resources" "readinessProbe" "securityContext" }}
          {{- with get $workload $key }}
          {{ $key }}: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          env:
            {{- include "stallmeter.configEnv" . | nindent 12 }}
            {{- if $sidecar }}
            - name: STALLMETER_STORE
              value: {{ $store }}/store
            # A program that also serves must leave the port to the sidecar.
            - name: STALLMETER_LISTEN
              value: 127.0.0.1:0
            {{- end }}
            {{- with $workload.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if or $workload.ports (not $sidecar) }}
          ports:
            {{- if not $sidecar }}{{ include "stallmeter.port" . | nindent 12 }}{{ end }}
            {{- with $workload.ports }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- end }}
          volumeMounts:
            {{- include "stallmeter.configMount" . | nindent 12 }}
            {{- if $sidecar }}
            - name: stallmeter-store
              mountPath: {{ $store }}
            {{- end }}
            {{- with $workload.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- include "stallmeter.configVolume" . | nindent 8 }}
        {{- if $sidecar }}
        - name: stallmeter-store
          emptyDir:
            medium: Memory
            sizeLimit: {{ .Values.sidecar.storeSize }}
        {{- end }}
        {{- with $workload.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
