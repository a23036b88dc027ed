{{- if eq .Values.scrape.method "serviceMonitor" -}}
apiVersion: v1
kind: Service
{{ include "stallmeter.metadata" (dict "root" .) }}
spec:
  # A stalled pod is often not ready, and that is when its metrics matter most.
  publishNotReadyAddresses: true
  selector: {{- include "stallmeter.podSelector" . | nindent 4 }}
  ports:
    - name: stallmeter
      port: {{ int .Values.port }}
      targetPort: stallmeter
{{- end }}
