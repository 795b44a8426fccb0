--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    $include: [stdint.yaml, stdreal.yaml, stdmisc.yaml]
    native-byte-order: little-endian
    clock-types:
      ticks: {frequency: 1000000, $c-type: uint64_t}
    data-stream-types:
      default:
        $is-default: true
        $default-clock-type-name: ticks
        event-record-types:
          reading:
            log-level: 4
            payload-field-type:
              class: structure
              members:
                - small: {field-type: {class: signed-integer, size: 5, alignment: 1}}
                - wide: {field-type: {class: unsigned-integer, size: 43, alignment: 1}}
                - mode:
                    field-type:
                      class: unsigned-enumeration
                      size: 8
                      mappings: {idle: [0], busy: [[1, 3], 7]}
                - volts: float
                - names:
                    field-type: {class: static-array, length: 2, element-field-type: string}
                - samples:
                    field-type: {class: dynamic-array, element-field-type: int16}
